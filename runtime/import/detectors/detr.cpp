// The heads of DETR and its descendants. Their boxes are a centre and a size, as fractions of the
// image.
#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/import/detectors/head.h"
#include "runtime/import/detectors/lists.h"

namespace ocellus {
namespace {

// A grid's cells are thousands, and a query's fields no more than its classes.
constexpr int64_t kMostQueries = 2000;

bool has_queries(const Shape& shape) {
  return shape.size() == 3 && shape[0] == 1 && shape[1] <= kMostQueries && shape[2] <= kMostQueries;
}

/// The names that RF-DETR and LW-DETR give their boxes and their logits.
bool has_dets_and_labels(const Graph& graph) {
  return std::ranges::count(graph.outputs, "dets", &TensorInfo::name) > 0 &&
         std::ranges::count(graph.outputs, "labels", &TensorInfo::name) > 0;
}

/// Whether six fields end in the best score and its class, and not in the scores of two classes.
bool ends_in_best_class(const Network& network, size_t output, const std::string& rows) {
  const auto is_of_three = [&](const Node& node) {
    return node.outputs[0] == network.graph.outputs[output].name && node.op == "Concat" &&
           node.inputs.size() == 3;
  };
  const size_t named = network.metadata.names.size();
  if ((named != 0 && named != 2) || std::ranges::any_of(network.graph.nodes, is_of_three))
    return true;
  if (comes_from(network.graph, rows, "Sigmoid")) return false;
  const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows);
  return probed && probed->is_whole(5);
}

/// Ultralytics' RT-DETR has one output. A box is followed by its classes' scores, or by the best
/// score and its class.
void score_joined_rows(Network& network, size_t output, const std::string& rows, Head& head) {
  const int64_t fields = network.output_shape(output)[2];
  const bool has_best = fields == 6 && ends_in_best_class(network, output, rows);
  if (!starts_with_result_of(network.graph, rows, "Sigmoid")) {
    const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows);
    if (probed && probed->has_boxes_in_pixels())
      network.refuse_family("detr", "its boxes are in pixels, as a YOLO's are", "yolo");
    if (probed && !probed->are_scores(4, has_best ? 1 : fields - 4))
      fail(ErrorCode::InvalidInput,
           "what follows its boxes can lie outside 0..1, so it is no score");
  }
  if (!has_best) {
    head.class_count = fields - 4;
    return network.take_best(network.fields(rows, 4, head.class_count), head);
  }
  head.scores = network.fields(rows, 4, 1);
  network.take_given_classes(network.fields(rows, 5, 1), head);
}

/// Each class of each query is a candidate.
void score_each_class(Network& network, const std::string& chances, int64_t queries, Head& head) {
  const Shape each = {1, queries, head.class_count};
  std::vector<int64_t> classes(element_count(each));
  for (int64_t i = 0; i < std::ssize(classes); ++i) classes[i] = i % head.class_count;
  head.scores = chances;
  // Through the scores' own elements, so that in a batch each frame has its copy.
  const std::string none =
      network.cast(network.add("Less", {head.scores, head.scores}), DataType::I32);
  head.classes = network.add(
      "Add", {none, network.constant(make_integer_tensor(DataType::I32, each, classes))});
  const std::string repeated =
      network.add("Tile", {head.boxes, network.integers({1, 1, head.class_count})});
  head.boxes = network.reshape(repeated, {1, -1, 4});
}

/// RF-DETR's segmenters give a mask's logits for each query. Each candidate notes its query.
void take_query_masks(Network& network, int64_t queries, Head& head) {
  const Shape shape = network.output_shape(2);
  if (!has_dets_and_labels(network.graph) || shape.size() != 4 || shape[1] != queries ||
      !network.graph.outputs[2].name.starts_with("masks"))
    return;
  head.prototypes = network.output(2);
  head.whole_masks = queries;
  // Through the scores' own elements, so that in a batch each frame has its copy.
  const std::string none =
      network.cast(network.add("Less", {head.scores, head.scores}), DataType::F32);
  const std::string own = network.reshape(network.numbers_below(queries), {1, queries, 1});
  head.extras = network.reshape(network.add("Add", {none, own}), {1, -1, 1});
}

/// Of two outputs that are both 4 wide, the one with the boxes.
size_t find_boxes(Network& network, const std::vector<size_t>& both) {
  const auto passes = [&](const auto& test) {
    std::vector<size_t> found;
    std::ranges::copy_if(both, std::back_inserter(found), test);
    return found;
  };
  std::vector<size_t> found = passes([&](size_t position) {
    return comes_from(network.graph, network.graph.outputs[position].name, "Sigmoid");
  });
  if (found.size() == 1) return found[0];
  found = passes([&](size_t position) {
    const std::string& name = network.graph.outputs[position].name;
    return name.find("box") != std::string::npos || name == "dets";
  });
  if (found.size() == 1) return found[0];
  found = passes([&](size_t position) {
    const std::string rows = network.output(position);
    const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows);
    return !probed || probed->are_scores(0, 4);
  });
  return network.only_head(found.size() == 1 ? found : both);
}

/// From Conditional DETR on, a box is an offset from its query's reference point, which is added
/// as a logit: through a logarithm, or to the centre alone.
bool has_reference_points(const Graph& graph, const std::string& boxes) {
  const std::vector<const Node*> steps = steps_after_layers(graph, boxes);
  const auto has = [&](std::string_view op) {
    return std::ranges::any_of(steps, [&](const Node* node) { return node->op == op; });
  };
  return has("Sigmoid") && (has("Log") || has("ScatterND") ||
                            ((has("Slice") || has("Split")) && has("Add") && has("Concat")));
}

/// Whether the classes are trained each by itself, with no class for "no object".
bool has_sigmoid_scores(const Network& network, const std::string& boxes, const std::string& logits,
                        int64_t count) {
  const int64_t named = std::ssize(network.metadata.names);
  if (count == 1 || named == count) return true;
  if (named == count - 1) return false;
  if (network.has_operator("GridSample") || has_dets_and_labels(network.graph) ||
      has_reference_points(network.graph, boxes))
    return true;
  // Most queries find nothing. Under a sigmoid all their logits are then well below 0, which the
  // last layer's bias is from the start of training. Under a softmax the last logit is high.
  const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, logits);
  if (!probed) return false;
  int64_t silent = 0;
  for (int64_t query = 0; query < probed->size(); ++query) {
    int64_t low = 0;
    while (low < count && probed->at(query, low) < -1) ++low;
    silent += low == count ? 1 : 0;
  }
  return 2 * silent > probed->size();
}

void score_logits(Network& network, size_t output, const std::string& boxes, Head& head) {
  const std::string logits = network.output(output);
  const Shape shape = network.output_shape(output);
  head.class_count = shape[2];
  // An export may have taken the scores itself.
  if (comes_from(network.graph, logits, "Sigmoid"))
    return score_each_class(network, logits, shape[1], head);
  const bool has_softmax = comes_from(network.graph, logits, "Softmax");
  if (!has_softmax && has_sigmoid_scores(network, boxes, logits, shape[2]))
    return score_each_class(network, network.add("Sigmoid", {logits}), shape[1], head);
  const auto is_slice = [](const Node* node) { return node->op == "Slice"; };
  // The last class stands for no object, unless the export has cut it off.
  if (!has_softmax || std::ranges::none_of(steps_after_layers(network.graph, logits), is_slice))
    --head.class_count;
  const std::string chances = has_softmax ? logits : network.add("Softmax", {logits});
  network.take_best(network.fields(chances, 0, head.class_count), head);
}

}  // namespace

bool is_real_time_detr(const Graph& graph) {
  if (graph.outputs.size() == 1) return true;
  const bool takes_sizes =
      std::ranges::count(graph.inputs, kTargetSizesName, &TensorInfo::name) > 0;
  const auto has = [&](std::string_view op) {
    return std::ranges::count(graph.nodes, op, &Node::op) > 0;
  };
  const auto cuts_patches = [](const Node& node) {
    const Shape strides = node.op == "Conv" ? node.integers("strides", Shape()) : Shape();
    return strides == Shape{14, 14} || strides == Shape{16, 16};
  };
  // RF-DETR, LW-DETR and the larger DEIMv2 start with a ViT. Deformable DETR and DINO normalise by
  // groups.
  const bool has_vit = has("Softmax") && std::ranges::any_of(graph.nodes, cuts_patches);
  if (takes_sizes) return !has_vit;
  return has("GridSample") && !has_dets_and_labels(graph) && !has_vit &&
         !has("InstanceNormalization") && !has("GroupNormalization");
}

bool is_surely_detr(Network& network) {
  const Graph& graph = network.graph;
  const bool is_deformable = network.has_operator("GridSample");
  if (find_separate_lists(network)) {
    return std::ranges::count(graph.constants, kTargetSizesName, &Constant::name) > 0 ||
           (is_deformable && !network.has_operator("NonMaxSuppression"));
  }
  const Shape first = network.output_shape(0);
  if (!has_queries(first)) return false;
  if (graph.outputs.size() == 1) {
    return is_deformable && first[2] > 4 &&
           (network.metadata.task == "detect" ||
            starts_with_result_of(graph, graph.outputs[0].name, "Sigmoid"));
  }
  const Shape second = network.output_shape(1);
  if (!has_queries(second) || second[1] != first[1]) return false;
  return std::ranges::any_of(std::array<size_t, 2>{0, 1}, [&](size_t position) {
    const std::string& boxes = graph.outputs[position].name;
    const std::string& logits = graph.outputs[1 - position].name;
    return network.output_shape(position)[2] == 4 &&
           ((boxes == "pred_boxes" && logits.ends_with("logits")) || has_dets_and_labels(graph) ||
            (is_deformable && comes_from(graph, boxes, "Sigmoid")));
  });
}

Head add_detr_head(Network& network) {
  constexpr float kUsualScore = 0.5F;
  if (!network.has_operator("GridSample") && gives_lists_of_a_yolo(network))
    network.refuse_family("detr", "it lists its boxes as a YOLO's exporter does", "yolo");
  if (const auto lists = find_separate_lists(network)) {
    Head head = add_separate_lists(network, *lists);
    head.score = kUsualScore;
    return head;
  }
  const auto refuse = [&] {
    network.refuse("detr",
                   "[1, queries, classes] and [1, queries, 4]; [1, queries, 4 + classes]; or "
                   "labels, boxes and scores");
  };
  const bool is_joined = network.graph.outputs.size() == 1;
  std::vector<size_t> found = network.outputs_where([&](const Shape& shape) {
    return has_queries(shape) && (is_joined ? shape[2] > 4 : shape[2] == 4);
  });
  if (found.empty()) refuse();
  // Any outputs after the first two are an auxiliary decoder's, or hidden states.
  if (found.size() > 1 && found[0] < 2) std::erase_if(found, [](size_t at) { return at >= 2; });
  const size_t boxes = found.size() > 1 ? find_boxes(network, found) : found[0];
  const std::string rows = network.output(boxes);
  Head head{.boxes = network.add("MakeBoxes", {rows}, {{"coding", "centre_size"}}),
            .score = kUsualScore};
  if (is_joined) {
    score_joined_rows(network, boxes, rows, head);
    return head;
  }
  // The logits lie beside their boxes.
  const size_t logits = boxes % 2 == 0 ? boxes + 1 : boxes - 1;
  const Shape shape = network.output_shape(logits);
  if (!has_queries(shape) || shape[1] != network.output_shape(boxes)[1] || shape[2] == 0) refuse();
  score_logits(network, logits, rows, head);
  take_query_masks(network, shape[1], head);
  return head;
}

}  // namespace ocellus
