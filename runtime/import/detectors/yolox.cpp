// YOLOX's head: [1, cells, 5 + classes], with its boxes decoded or not.
#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/import/detectors/evidence.h"
#include "runtime/import/detectors/grids.h"
#include "runtime/import/detectors/head.h"

namespace ocellus {
namespace {

std::vector<size_t> find_yolox_heads(const Network& network) {
  return network.outputs_where([&](const Shape& shape) {
    return shape.size() == 3 && !strides_for(network.size, shape[1]).empty() && shape[2] > 5;
  });
}

/// Decoding takes the exponentials of the sizes.
bool takes_exponentials(const Network& network, const std::string& rows) {
  const auto is_exponential = [](const Node* node) { return node->op == "Exp"; };
  return std::ranges::any_of(steps_after_layers(network.graph, rows), is_exponential);
}

bool decodes_its_boxes(const Network& network, const std::string& rows) {
  if (starts_with_result_of(network.graph, rows, "Conv")) return false;
  if (takes_exponentials(network, rows)) return true;
  const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows);
  if (!probed || !probed->has_boxes_in_pixels()) return false;
  if (has_constant_objectness(*probed)) {
    network.refuse_family("yolox", "its objectness is always 1, as YOLOv6's is", "yolo");
  }
  return true;
}

}  // namespace

bool has_constant_objectness(const ProbedRows& rows) {
  return rows.are_scores(4) && rows.is_whole(4) && !rows.all(4, 1, [](double x) { return x == 0; });
}

bool is_surely_yolox(Network& network) {
  const std::vector<size_t> heads = find_yolox_heads(network);
  if (heads.size() != 1) return false;
  const std::string rows = network.output(heads[0]);
  if (!starts_with_result_of(network.graph, rows, "Conv") && !takes_exponentials(network, rows))
    return false;
  const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows, kSaturatingSwing);
  return probed && !probed->are_scores(0, 4) &&
         probed->are_scores(4, network.output_shape(heads[0])[2] - 4);
}

Head add_yolox_head(Network& network) {
  const std::vector<size_t> heads = find_yolox_heads(network);
  if (heads.empty())
    network.refuse("yolox", fmt::format("[1, {}, 5 + classes]", count_cells(network.size)));
  const size_t position = network.only_head(heads);
  const Shape shape = network.output_shape(position);
  Head head{.class_count = shape[2] - 5, .score = 0.3F};
  const std::string rows = network.output(position);
  network.take_best_with_objectness(rows, head);
  if (decodes_its_boxes(network, rows)) {
    head.boxes = network.boxes_in_any_unit(rows, "centre_size");
    return head;
  }
  std::string image = network.graph.inputs[0].name;
  if (network.image.channels_first) image = network.transpose(image, {0, 2, 3, 1});
  const std::string anchors = network.add(
      "Anchors", {image}, {{"strides", strides_for(network.size, shape[1])}, {"offset", 0.0F}});
  const std::string boxes =
      network.add("DecodeBoxes", {rows, anchors}, {{"coding", "centre_log_size"}});
  head.boxes = network.add("Unsqueeze", {boxes, network.integers({0})});
  return head;
}

}  // namespace ocellus
