// A family's head: the nodes that take a network's own outputs to candidates in one common form.
#pragma once

#include "runtime/import/detectors/metadata.h"
#include "runtime/import/image_input.h"

namespace ocellus {

/// The names of tensors that have a row for each candidate, under a first axis of 1.
struct Head {
  std::string boxes;  ///< y0, x0, y1, x1, as fractions of the network's image.
  std::string scores;
  std::string classes;  ///< i32.
  std::string extras;   ///< If there are any: each box's points, or its weights of the prototypes.
  std::string prototypes;  ///< Of masks, as [1, C, h, w], if there are any.
  Shape point_shape;       ///< As in the metadata, if the extras are points.
  Shape point_units;       ///< What they are divided by, to give fractions: a height and a width.
  int64_t class_count = 0;
  // What is usual for such a network. An overlap is never above 1.
  float score = 0.25F;
  float iou = 1;
};

/// A network whose shapes are fixed, and the nodes that are put behind it.
class Network {
 public:
  using Attributes = decltype(Node::attributes);

  explicit Network(Graph source);

  bool has_operator(std::string_view op) const;
  /// Nothing if it is not known.
  Shape output_shape(size_t position) const;
  /// The name of an output as f32, dequantised if need be.
  std::string output(size_t position);
  /// Throws an error that shows the outputs' shapes beside those that are `expected`.
  [[noreturn]] void refuse(std::string_view family, const std::string& expected) const;

  // Each gives the name of a new tensor.
  std::string add(const std::string& op, std::vector<std::string> inputs,
                  Attributes attributes = {});
  std::string constant(const Tensor& tensor);
  std::string integers(const Shape& values);
  /// Part of the last axis of [1, N, F].
  std::string fields(const std::string& rows, int64_t first, int64_t count);
  /// Sets the head's scores and classes to the best of each row's `chances`.
  void take_best(const std::string& chances, Head& head);

  Graph graph;
  const DetectorMetadata metadata;
  const ImageInput image;
  const Shape size;  ///< The image's height and width.
};

Head add_yolo_head(Network& network);
Head add_yolox_head(Network& network);
Head add_detr_head(Network& network);

/// Whether a DETR attends as RT-DETR does, which also has another preprocessing and other scores.
bool is_deformable(const Graph& graph);

}  // namespace ocellus
