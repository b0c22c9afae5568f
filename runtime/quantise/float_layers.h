// The layers of a graph that can be quantised.
#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// A convolution or a matrix product of a computed tensor and constant f32 weights.
struct FloatLayer {
  size_t node = 0;
  Tensor weights;
  std::optional<int> channel_axis;  ///< Of the weights, if each output channel can have a scale.
  /// Its input, and each tensor from which that is only picked, back to the one that is computed.
  /// They all get that one's scale, so that none is stored in float or rounded twice.
  std::vector<std::string> inputs;
  /// No other layer reads what follows from it, or its result is an output of the model too.
  bool is_last = false;

  const std::string& source() const { return inputs.back(); }
};

std::vector<FloatLayer> find_float_layers(const Graph& graph);

/// For each node, whether one of the layers reads what follows from it.
std::vector<bool> find_feeding_nodes(const Graph& graph, const std::vector<FloatLayer>& layers);

}  // namespace ocellus
