// A finished detector, made to run on tiles:
//
//   FitBox -> CropResize -> network -> SelectBoxes -> UndoFit -> ...
// becomes
//   FitBox -> TileBoxes -> Scan(CropResize -> network) -> SelectBoxes -> MergeTiles -> UndoFit ->
//   ...
#include <algorithm>
#include <cmath>
#include <set>

#include "graph/base/fail.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/import/frames.h"
#include "runtime/import/frames_in_turn.h"
#include "runtime/import/groups.h"
#include "runtime/import/preprocessing.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

/// SelectBoxes' first inputs and outputs have a row for each box. Its next output is their frames.
constexpr size_t kListCount = 4;
// Of BoxMasks' inputs.
constexpr size_t kMasksView = 3;
constexpr size_t kMasksFrames = 5;

void check_tiling(const Tiling& tiling) {
  constexpr int64_t kLeastSide = 16;
  constexpr int64_t kMostSide = 1 << 20;
  // Without an overlap nothing shows that two pieces are one object.
  constexpr float kLeastOverlap = 0.05F;
  constexpr float kMostOverlap = 0.75F;
  constexpr int64_t kMostBoxes = 100'000;
  if (const int64_t side = tiling.side.value_or(kLeastSide);
      side < kLeastSide || side > kMostSide) {
    fail(ErrorCode::InvalidInput, "a tile's side is {}, but must be from {} to {}", side,
         kLeastSide, kMostSide);
  }
  if (std::isnan(tiling.overlap) || tiling.overlap < kLeastOverlap ||
      tiling.overlap > kMostOverlap) {
    fail(ErrorCode::InvalidInput, "the tiles' overlap is {}, but must be from {} to {}",
         tiling.overlap, kLeastOverlap, kMostOverlap);
  }
  if (const int64_t most = tiling.max_boxes.value_or(1); most < 1 || most > kMostBoxes)
    fail(ErrorCode::InvalidInput, "max_boxes is {}, but must be from 1 to {}", most, kMostBoxes);
}

[[noreturn]] void refuse_tiles(std::string_view reason) {
  fail(ErrorCode::Unsupported,
       "the detector cannot be run in tiles, as those from --detect and with_detection can: {}",
       reason);
}

/// In the network's proportions.
Shape tile_size(const Shape& network, const Tiling& tiling) {
  const int64_t longer = std::ranges::max(network);
  Shape size = network;
  for (int64_t& side : size)
    side = std::max<int64_t>((side * tiling.side.value_or(longer) + longer / 2) / longer, 1);
  return size;
}

/// How many times as many boxes as one view has. Each row of masks takes a whole picture's memory.
int64_t crowd_factor(const std::vector<Node>& tail) {
  const auto masks = std::ranges::find(tail, "BoxMasks", &Node::op);
  if (masks == tail.end()) return 10;
  return masks->has("size") ? 3 : 1;
}

/// Has the nodes after the selection place each box by its own view, and take its mask from that
/// view's prototypes.
void use_own_views(std::vector<Node>& tail, const Node& merge, const std::string& view) {
  const std::string& numbers = merge.outputs[kListCount];
  const std::string& views = merge.outputs[kListCount + 1];
  for (Node& node : tail) {
    const Names needed = node.needed_names();
    const bool reads_boxes = std::ranges::count(needed, merge.outputs[0]) > 0;
    const bool reads_view = std::ranges::count(needed, view) > 0;
    if (node.op == "UndoFit" && node.inputs[1] == view) {
      node.inputs[1] = views;
    } else if (node.op == "BoxMasks" && node.inputs[kMasksView] == view) {
      node.inputs.resize(kMasksFrames + 1);
      node.inputs[kMasksView] = views;
      node.inputs[kMasksFrames] = numbers;
    } else if (reads_boxes || reads_view) {
      refuse_tiles(node.describe() + " takes its boxes, or its view, before UndoFit has");
    } else {
      continue;
    }
    node.attributes["each_row"] = 1;
  }
}

/// Makes the graph's outputs what the selection and the nodes after it need of the network.
void list_network_results(Graph& graph, const Node& selection, const std::vector<Node>& tail,
                          const std::vector<Node>& network) {
  std::set<std::string> needed(selection.inputs.begin(), selection.inputs.end());
  for (const Node& node : tail) {
    if (node.op == "BoxMasks") needed.insert(node.inputs[1]);
  }
  std::set<std::string> others;
  for (const TensorInfo& output : graph.outputs) others.insert(output.name);
  for (const Node& node : tail) {
    for (const std::string& name : node.needed_names()) {
      if (!needed.contains(name)) others.insert(name);
    }
  }
  graph.outputs.clear();
  for (const Node& node : network) {
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      if (others.contains(name)) refuse_tiles("each tile has its own '" + name + "'");
      if (needed.contains(name)) graph.outputs.push_back({name});
    }
  }
}

}  // namespace

bool has_tiles(const Model& model) {
  return std::ranges::count(ModelAccess::graph(model).nodes, kMergeTiles, &Node::op) > 0;
}

Model with_tiles(const Model& detector, const Tiling& tiling) {
  check_tiling(tiling);
  if (!is_detector(detector)) {
    fail(ErrorCode::InvalidInput,
         "tiles can be made part only of a detector, which --detect or with_detection makes of a "
         "network; a model from picture to picture gets them when it is run");
  }
  if (has_tiles(detector)) fail(ErrorCode::InvalidInput, "the detector has its tiles already");
  const Graph& whole = ModelAccess::graph(detector);
  const std::vector<FrameInput> frames = find_frame_inputs(whole);
  const Node* fitting = frames.size() == 1 ? find_fitting(whole, frames[0]) : nullptr;
  if (fitting == nullptr) refuse_tiles("it does not fit one frame to its network by FitBox");
  const auto found = std::ranges::find_if(whole.nodes, [](const Node& node) {
    return node.op == "SelectBoxes" && node.outputs.size() >= kListCount &&
           node.outputs[1] == "scores" && node.outputs[3] == "classes";
  });
  if (found == whole.nodes.end()) refuse_tiles("its scores and classes are not one SelectBoxes'");
  const std::string& frame = fitting->inputs[0];
  const std::string& view = fitting->inputs[1];
  const std::string& crops = fitting->outputs[0];

  GraphEditor builder(whole, "tiles/");
  Graph& graph = builder.graph;
  Node selection = *found;
  std::vector<Node> tail = take_dependents(graph, selection.outputs);
  std::erase_if(graph.nodes, [&](const Node& node) {
    return node.outputs == selection.outputs || node.outputs == fitting->outputs;
  });
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(node.needed_names(), view) > 0)
      refuse_tiles(node.describe() + " takes its view before SelectBoxes");
  }
  // A list of one frame's candidates becomes a batch of one.
  for (size_t i = 0; !frames[0].is_batch && i < kListCount; ++i) {
    std::string& list = selection.inputs[i];
    if (!list.empty()) list = builder.add("Unsqueeze", {list, builder.integers({0})});
  }
  Graph network = graph;
  list_network_results(graph, selection, tail, take_dependents(network, {crops}));

  const Shape size = fitting->integers("size");
  const std::string views =
      builder.add("ocellus.TileBoxes", {frame, view},
                  {{"size", tile_size(size, tiling)}, {"overlap", tiling.overlap}});
  const std::string all_views = builder.reshape(views, {-1, 4});
  const std::string rows = add_group_rows(builder);
  const std::string own_frames =
      builder.add("Div", {rows, builder.add("Shape", {views}, {{"start", 1}, {"end", 2}})});
  Node cropping = *fitting;
  cropping.inputs = {frame, builder.add("Gather", {all_views, rows}),
                     builder.cast(own_frames, DataType::I32)};
  if (!frames[0].is_batch) cropping.outputs = {builder.fresh_name("crops")};
  builder.add_node(cropping);
  if (!frames[0].is_batch) {
    join_samples(builder);
    builder.add_node({"ocellus.EachSample", cropping.outputs, {crops}, {{"depth", 0}}});
    count_frames_in_turn(builder);
  }
  run_in_groups(builder, rows, builder.add("Shape", {all_views}, {{"end", 1}}), size);

  Node merge{std::string(kMergeTiles), {}, selection.outputs};
  merge.outputs.resize(kListCount + 1);
  merge.outputs.insert(merge.outputs.begin() + kListCount,
                       {builder.fresh_name("numbers"), builder.fresh_name("views")});
  selection.outputs.resize(kListCount + 1);
  for (size_t i = 0; i <= kListCount; ++i) {
    const bool is_absent = i < kListCount && selection.outputs[i].empty() && i > 0;
    selection.outputs[i] = is_absent ? "" : builder.fresh_name("of_views");
  }
  merge.inputs = selection.outputs;
  merge.inputs.push_back(views);
  const int64_t capacity = selection.integer("capacity");
  merge.attributes = {{"capacity", tiling.max_boxes.value_or(capacity * crowd_factor(tail))},
                      {"view_capacity", capacity},
                      {"across_classes", selection.integer("across_classes", 0)}};
  use_own_views(tail, merge, view);
  builder.add_node(std::move(selection));
  builder.add_node(std::move(merge));
  for (Node& node : tail) builder.add_node(std::move(node));
  graph.outputs = whole.outputs;
  return ModelAccess::make(std::move(graph));
}

}  // namespace ocellus
