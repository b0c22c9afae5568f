// A family's head: the nodes that take a network's own outputs to candidates in one common form.
#pragma once

#include <ocellus/import.h>

#include "graph/model/graph_editor.h"
#include "runtime/import/detectors/evidence.h"
#include "runtime/import/detectors/metadata.h"
#include "runtime/import/image_input.h"

namespace ocellus {

/// Follows a name in the network that the pipeline needs for itself, such as `boxes`.
constexpr std::string_view kNetworkSuffix = "/network";

/// Room for a list whose length the network decides in each run. Its suppression leaves far fewer.
constexpr int64_t kMostListedBoxes = 8192;

/// The input by which RT-DETR and D-FINE scale their boxes: [1, 2], the width and the height.
constexpr std::string_view kTargetSizesName = "orig_target_sizes";

/// The names of tensors that have a row for each candidate, under a first axis of 1.
struct Head {
  std::string boxes;  ///< y0, x0, y1, x1, as fractions of the network's image.
  std::string scores;
  std::string classes;  ///< i32.
  /// If there are any: each box's points, its corners, or its weights of the prototypes.
  std::string extras;
  std::string prototypes;    ///< Of masks, as [1, C, h, w], if there are any.
  Shape point_shape;         ///< If the extras are points, which are fractions too.
  bool is_oriented = false;  ///< Whether the extras are x and y of four corners, as fractions.
  /// If not 0, each of so many prototypes is a whole mask, and a box's extra is the number of its
  /// own.
  int64_t whole_masks = 0;
  int64_t class_count = 0;
  // What is usual for such a network. An overlap is never above 1.
  float score = 0.25F;
  float iou = 1;
};

/// A network whose shapes are fixed, and the nodes that are put behind it.
class Network : public GraphEditor {
 public:
  /// `head` is the position of the output that the settings name.
  Network(Graph source, const Detection& detection, std::optional<size_t> head);

  bool has_operator(std::string_view op) const;
  /// Nothing if it is not known. An extent that depends on data is an example.
  Shape output_shape(size_t position) const;
  bool has_open_shape(size_t position) const { return !fixed_shape(graph.outputs[position]); }
  /// The positions of the outputs of one frame that `fit`. A head that the user names is the only
  /// one.
  std::vector<size_t> outputs_where(const std::function<bool(const Shape&)>& fit) const;
  /// Throws, with what to pass, if there are several.
  size_t only_head(const std::vector<size_t>& positions) const;
  /// The name of an output as f32, dequantised if need be.
  std::string output(size_t position);
  /// Throws an error that shows the outputs' shapes beside those that are `expected`.
  [[noreturn]] void refuse(std::string_view family, const std::string& expected,
                           std::string_view advice = "") const;
  /// Throws an error that names the family that fits.
  [[noreturn]] void refuse_family(std::string_view family, std::string_view reason,
                                  std::string_view better) const;

  /// [1, N, fields]. If the list `is_open`, rows of zeros fill it up to kMostListedBoxes.
  std::string as_rows(const std::string& list, int64_t fields, bool is_open);
  /// f32 [count]: 0, 1, 2 and so on.
  std::string numbers_below(int64_t count);
  /// Part of the last axis of [1, N, F].
  std::string fields(const std::string& rows, int64_t first, int64_t count);
  /// Sets the head's scores and classes to the best of each row's `chances`.
  void take_best(const std::string& chances, Head& head);
  /// For a network that has chosen each row's class itself.
  void take_given_classes(const std::string& numbers, Head& head);
  /// Sets the head's boxes and extras from rows that start with a centre and a size, and `angles`.
  void take_oriented_boxes(const std::string& rows, const std::string& angles, Head& head);
  /// As take_best, for rows of a box, an objectness and the classes' chances.
  void take_best_with_objectness(const std::string& rows, Head& head);
  /// `places` is [1, N, points x fields], where each point starts with x and y. Those are divided
  /// by the image's size in each frame where some element of `witness` is too large for a fraction.
  std::string as_fractions(const std::string& places, const std::string& witness,
                           const Shape& point_shape);
  /// What MakeBoxes gives for rows that are in pixels, or in fractions.
  std::string boxes_in_any_unit(const std::string& rows, const std::string& coding);

  const Detection& settings;
  const std::optional<size_t> named_head;
  const DetectorMetadata metadata;
  const ImageInput image;
  const Shape size;  ///< The image's height and width.

 private:
  std::vector<Shape> shapes_;  ///< Of the network's own outputs.
};

/// With one input, of a fixed shape.
Graph with_fixed_image(const Model& model, DetectorFamily family);

Head add_yolo_head(Network& network);
Head add_yolox_head(Network& network);
Head add_detr_head(Network& network);

// Whether the file leaves no doubt of the family.
bool is_surely_yolo(Network& network);
bool is_surely_yolox(Network& network);
bool is_surely_detr(Network& network);

/// Whether field 4 is 1 in each row that is in use, as in YOLOv6, which has no objectness.
bool has_constant_objectness(const ProbedRows& rows);

/// Whether a DETR takes its pictures on the scale of 0..1, as RT-DETR and its descendants do.
bool is_real_time_detr(const Graph& graph);

}  // namespace ocellus
