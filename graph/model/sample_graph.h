// Graphs that are put together in code, with seeded random tensors: for the self-check and the
// tests.
#pragma once

#include "graph/model/graph_editor.h"

namespace ocellus {

/// Floats in [-1, 1), or integers in [0, 100).
Tensor random_tensor(const Shape& shape, unsigned seed, DataType type = DataType::F32);

/// A graph under construction, and a tensor for each of its inputs.
struct SampleGraph : GraphEditor {
  std::vector<Tensor> inputs;

  /// Gives the new input's name.
  std::string input(const Tensor& tensor);
  std::vector<Shape> shapes() const;
};

/// Random weights that keep a signal's size in a sum of `terms`.
std::string add_weights(SampleGraph& sample, const Shape& shape, int64_t terms);

struct Convolution {
  int64_t depth;
  int64_t channels;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t groups = 1;
  int64_t dilation = 1;
};

/// Padded, and with a bias.
std::string add_convolution(SampleGraph& sample, const std::string& x, const Convolution& layer);

}  // namespace ocellus
