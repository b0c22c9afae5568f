// What quantising does to a detector's boxes. The error of its last layers says little of that,
// since nearly all of their values are of the background.
#pragma once

#include <ocellus/quantise.h>

#include "graph/model/graph.h"

namespace ocellus {

/// Sums the differences between two detectors' boxes, over samples.
class BoxComparison {
 public:
  /// Nothing if the graph does not give selected boxes with their scores.
  static std::optional<BoxComparison> of(const Graph& graph);

  /// The outputs that add() needs.
  const std::vector<std::string>& outputs() const { return outputs_; }
  void add(const Outputs& actual, const Outputs& expected);
  BoxChanges changes() const;

 private:
  std::vector<std::string> outputs_;
  double threshold_ = 0;
  BoxChanges sums_;
};

}  // namespace ocellus
