// What tells one kind of head from another of the same shape: the operators that compute its
// outputs, and the values that they can give.
#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// A coordinate above this is in pixels. Fractions pass 1 only where a box leaves the image.
constexpr float kLargestFraction = 4;
/// Sums of this size take a sigmoid to its ends, and what has none far out of 0..1.
constexpr float kSaturatingSwing = 16;

/// The nodes that compute a tensor's elements, behind those that only move or convert them. The
/// parts of a Concat come in order. Null stands for an input or a constant.
std::vector<const Node*> sources_of(const Graph& graph, const std::string& name);

/// Whether `op` computes all of the tensor.
bool comes_from(const Graph& graph, const std::string& name, std::string_view op);

/// Whether `op` computes its first part, which in a head's output is the box.
bool starts_with_result_of(const Graph& graph, const std::string& name, std::string_view op);

/// What is concatenated to make the tensor, behind any steps that only move it. None if nothing is.
std::vector<std::string> parts_of(const Graph& graph, const std::string& name);

/// What a network does to its image before its first layer.
struct OwnPreprocessing {
  bool takes_levels = false;  ///< Whether it wants 0..255, and scales that itself.
  bool takes_bgr = false;
};
OwnPreprocessing find_own_preprocessing(const Graph& graph);

/// The nodes between a tensor and the last convolutions or matrix products that lead to it.
std::vector<const Node*> steps_after_layers(const Graph& graph, const std::string& name);

/// Values that a head can give, with a row of fields for each candidate.
class ProbedRows {
 public:
  /// Of the tensor [1, N, F] called `rows`. runtime/probe.h says what `swing` does.
  static std::optional<ProbedRows> of(const Graph& graph, const std::string& rows, float swing = 0);

  int64_t size() const { return std::ssize(values_) / fields_; }
  double at(int64_t row, int64_t field) const { return values_[row * fields_ + field]; }
  /// Whether `holds` for these fields of every row.
  bool all(int64_t first, int64_t count, const std::function<bool(double)>& holds) const;
  bool are_scores(int64_t first, int64_t count = 1) const;
  /// Whether each row can be a centre, a size and a score.
  bool starts_with_scored_box() const;
  bool is_whole(int64_t field) const;
  bool has_boxes_in_pixels() const;

 private:
  std::vector<double> values_;
  int64_t fields_ = 1;
};

}  // namespace ocellus
