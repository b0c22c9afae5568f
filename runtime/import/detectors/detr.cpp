// The heads of DETR and RT-DETR. Their boxes are a centre and a size, as fractions of the image.
#include <algorithm>

#include "runtime/import/detectors/head.h"

namespace ocellus {
namespace {

/// Ultralytics' RT-DETR has one output. A box is followed by its classes' scores, or by the best
/// score and its class, which are then the last two of three joined tensors.
void score_joined_rows(Network& network, const std::string& rows, int64_t fields, Head& head) {
  const auto is_of_three = [&](const Node& node) {
    return node.outputs[0] == network.graph.outputs[0].name && node.inputs.size() == 3;
  };
  const int64_t named = std::ssize(network.metadata.names);
  if (fields != 6 ||
      ((named == 0 || named == 2) && std::ranges::none_of(network.graph.nodes, is_of_three))) {
    head.class_count = fields - 4;
    return network.take_best(network.fields(rows, 4, head.class_count), head);
  }
  head.class_count = named;
  head.scores = network.fields(rows, 4, 1);
  head.classes =
      network.add("Cast", {network.fields(rows, 5, 1)}, {{"to", to_onnx_type(DataType::I32)}});
}

/// Each class of each query is a candidate.
void score_each_class(Network& network, const std::string& logits, int64_t queries, Head& head) {
  const Shape each = {1, queries, head.class_count};
  std::vector<int64_t> classes(element_count(each));
  for (int64_t i = 0; i < std::ssize(classes); ++i) classes[i] = i % head.class_count;
  head.scores = network.add("Sigmoid", {logits});
  // Through the scores' own elements, so that in a batch each frame has its copy.
  const std::string none = network.add("Cast", {network.add("Less", {head.scores, head.scores})},
                                       {{"to", to_onnx_type(DataType::I32)}});
  head.classes = network.add(
      "Add", {none, network.constant(make_integer_tensor(DataType::I32, each, classes))});
  const std::string repeated =
      network.add("Tile", {head.boxes, network.integers({1, 1, head.class_count})});
  head.boxes = network.add("Reshape", {repeated, network.integers({1, -1, 4})});
}

}  // namespace

bool is_deformable(const Graph& graph) {
  return std::ranges::count(graph.nodes, "GridSample", &Node::op) > 0 || graph.outputs.size() == 1;
}

Head add_detr_head(Network& network) {
  const Shape first = network.output_shape(0);
  const Shape second = network.output_shape(1);
  const bool is_joined = network.graph.outputs.size() == 1;
  const bool has_rows = first.size() == 3 && first[0] == 1;
  // A grid's cells are thousands, and a query's fields no more than its classes.
  constexpr int64_t kMostQueries = 2000;
  const bool fits = has_rows && first[1] <= kMostQueries &&
                    (is_joined ? first[2] > 4 && first[2] <= kMostQueries
                               : second.size() == 3 && second[1] == first[1] &&
                                     (first[2] == 4 || second[2] == 4));
  if (!fits)
    network.refuse("detr",
                   "[1, queries, classes] and [1, queries, 4], or [1, queries, 4 + classes]");
  const size_t boxes = !is_joined && second[2] == 4 ? 1 : 0;
  const std::string rows = network.output(boxes);
  Head head{.boxes = network.add("MakeBoxes", {rows}, {{"coding", "centre_size"}}), .score = 0.5F};
  if (is_joined) {
    score_joined_rows(network, rows, first[2], head);
    return head;
  }
  const std::string logits = network.output(1 - boxes);
  head.class_count = network.output_shape(1 - boxes)[2];
  if (is_deformable(network.graph) || head.class_count == 1) {
    score_each_class(network, logits, first[1], head);
  } else {
    // The last class stands for no object.
    network.take_best(network.fields(network.add("Softmax", {logits}), 0, --head.class_count),
                      head);
  }
  return head;
}

}  // namespace ocellus
