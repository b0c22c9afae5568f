// Heads that give boxes as two corners, in a list that the network has decoded and mostly selected
// too: YOLO-NAS's, and those of the exports of RT-DETR, D-FINE, YOLOv6 and YOLOv7.
#include "runtime/import/detectors/lists.h"

#include <algorithm>
#include <cctype>

#include "runtime/import/detectors/grids.h"

namespace ocellus {
namespace {

bool name_has(const Network& network, size_t position, std::string_view word) {
  const auto is_same = [](char letter, char wanted) {
    return std::tolower(static_cast<unsigned char>(letter)) == wanted;
  };
  return !std::ranges::search(network.graph.outputs[position].name, word, is_same).empty();
}

bool counts_cells(const Network& network, int64_t rows) {
  return !strides_for(network.size, rows).empty();
}

/// Whether the elements are positions, from a suppression or from the choice of the best class.
bool holds_positions(const Graph& graph, const std::string& name) {
  return comes_from(graph, name, "NonMaxSuppression") || comes_from(graph, name, "ArgMax");
}

/// Which of the last two of seven fields is the class, if the rows are the frame's number, a box
/// and those two.
std::optional<int64_t> find_class_field(Network& network, size_t position) {
  const Graph& graph = network.graph;
  const std::vector<std::string> parts = parts_of(graph, graph.outputs[position].name);
  if (parts.size() == 4 && holds_positions(graph, parts[0])) {
    const bool is_fifth = holds_positions(graph, parts[2]);
    if (is_fifth != holds_positions(graph, parts[3])) return is_fifth ? 5 : 6;
  }
  if (name_has(network, position, "flat_predictions")) return 6;
  const std::string rows = network.output(position);
  const std::optional<ProbedRows> probed = ProbedRows::of(graph, rows);
  // Rows that are not in use may hold -1.
  const auto is_score = [](double x) { return x == -1 || (x >= 0 && x <= 1); };
  if (!probed || !probed->all(0, 1, [](double x) { return x == 0 || x == -1; }))
    return std::nullopt;
  const bool is_fifth = probed->is_whole(5) && probed->all(6, 1, is_score);
  if (is_fifth == (probed->is_whole(6) && probed->all(5, 1, is_score))) return std::nullopt;
  return is_fifth ? 5 : 6;
}

}  // namespace

std::optional<SeparateLists> find_separate_lists(const Network& network) {
  const std::vector<TensorInfo>& outputs = network.graph.outputs;
  if (outputs.size() != 3 && outputs.size() != 4) return std::nullopt;
  const std::vector<size_t> boxes =
      network.outputs_where([](const Shape& shape) { return shape.size() == 3 && shape[2] == 4; });
  // TensorFlow's detectors give y before x.
  if (boxes.size() != 1 || name_has(network, boxes[0], "detection_boxes")) return std::nullopt;
  const int64_t length = network.output_shape(boxes[0])[1];
  std::optional<size_t> scores;
  std::optional<size_t> classes;
  std::optional<size_t> count;
  for (size_t position = 0; position < outputs.size(); ++position) {
    if (position == boxes[0]) continue;
    const Shape shape = network.output_shape(position);
    const bool is_list = shape == Shape{1, length} || shape == Shape{1, length, 1};
    const bool is_whole = is_integer(outputs[position].type) && outputs[position].scale.empty();
    const auto says = [&](std::string_view word) { return name_has(network, position, word); };
    if (!shape.empty() && element_count(shape) == 1 && (!is_list || says("num"))) {
      count = position;
    } else if (is_list && !says("score") && (is_whole || says("class") || says("label"))) {
      classes = position;
    } else if (is_list) {
      scores = position;
    }
  }
  if (!scores || !classes || outputs.size() != (count ? 4U : 3U)) return std::nullopt;
  return SeparateLists{boxes[0], *scores, *classes, count};
}

Head add_separate_lists(Network& network, const SeparateLists& lists) {
  const bool is_open = network.has_open_shape(lists.boxes);
  const auto rows = [&](size_t position, int64_t fields) {
    return network.as_rows(network.output(position), fields, is_open);
  };
  Head head{.boxes = network.boxes_in_any_unit(rows(lists.boxes, 4), "corners"),
            .scores = rows(lists.scores, 1)};
  network.take_given_classes(rows(lists.classes, 1), head);
  const int64_t length = is_open ? kMostListedBoxes : network.output_shape(lists.boxes)[1];
  if (!lists.count) {
    if (counts_cells(network, length)) head.iou = 0.7F;
    return head;
  }
  const std::string count = network.reshape(network.output(*lists.count), {1});
  const std::string is_live =
      network.add("Less", {network.reshape(network.numbers_below(length), {1, length, 1}), count});
  head.scores = network.add("Where", {is_live, head.scores, network.scalar(0)});
  return head;
}

std::optional<RowsOfSeven> find_rows_of_seven(Network& network) {
  for (size_t position = 0; position < network.graph.outputs.size(); ++position) {
    const Shape shape = network.output_shape(position);
    if (network.named_head.value_or(position) != position || shape.size() != 2 || shape[1] != 7)
      continue;
    if (const auto field = find_class_field(network, position))
      return RowsOfSeven{position, *field};
  }
  return std::nullopt;
}

Head add_rows_of_seven(Network& network, const RowsOfSeven& found) {
  const std::string rows =
      network.as_rows(network.output(found.output), 7, network.has_open_shape(found.output));
  Head head{.boxes = network.boxes_in_any_unit(network.fields(rows, 1, 4), "corners"),
            .scores = network.fields(rows, found.class_field == 5 ? 6 : 5, 1)};
  network.take_given_classes(network.fields(rows, found.class_field, 1), head);
  return head;
}

std::optional<BoxesAndChances> find_boxes_and_chances(Network& network) {
  for (const size_t boxes : {size_t{0}, size_t{1}}) {
    const size_t chances = 1 - boxes;
    const Shape shape = network.output_shape(chances);
    if (network.named_head.value_or(boxes) != boxes || shape.size() != 3 || shape[2] == 0 ||
        shape[0] != 1 || network.output_shape(boxes) != Shape{1, shape[1], 4})
      continue;
    // A DETR's outputs have these shapes too, but its boxes are fractions.
    const std::string corners = network.output(boxes);
    if (comes_from(network.graph, corners, "Sigmoid")) continue;
    const std::optional<ProbedRows> places = ProbedRows::of(network.graph, corners);
    if (places && !places->has_boxes_in_pixels()) continue;
    const std::string scores = network.output(chances);
    if (comes_from(network.graph, scores, "Sigmoid")) return BoxesAndChances{boxes, chances};
    const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, scores);
    if (probed && probed->are_scores(0, shape[2])) return BoxesAndChances{boxes, chances};
  }
  return std::nullopt;
}

Head add_boxes_and_chances(Network& network, const BoxesAndChances& found) {
  Head head{.boxes = network.boxes_in_any_unit(network.output(found.boxes), "corners"),
            .class_count = network.output_shape(found.chances)[2],
            .iou = 0.7F};
  network.take_best(network.output(found.chances), head);
  return head;
}

bool gives_lists_of_a_yolo(Network& network) {
  if (const auto lists = find_separate_lists(network)) {
    return lists->count && (name_has(network, *lists->count, "num_predictions") ||
                            name_has(network, *lists->count, "num_dets"));
  }
  if (const auto rows = find_rows_of_seven(network)) {
    return network.has_operator("NonMaxSuppression") ||
           name_has(network, rows->output, "flat_predictions");
  }
  // DAMO-YOLO gives its scores first, and wants other levels.
  const std::optional<BoxesAndChances> pair = find_boxes_and_chances(network);
  return pair && pair->boxes == 0 &&
         (counts_cells(network, network.output_shape(0)[1]) || name_has(network, 0, "pre_nms"));
}

}  // namespace ocellus
