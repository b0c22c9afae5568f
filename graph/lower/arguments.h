// Which numbers of a run are run-time sizes.
#pragma once

#include "graph/model/graph.h"
#include "graph/primitives/sizes.h"

namespace ocellus {

/// One segment of a model, for one run.
struct SegmentKey {
  std::vector<Shape> shapes;     ///< Of the model's inputs.
  std::vector<Tensor> revealed;  ///< What each earlier segment gave the host.
  std::vector<Hash> cuts;        ///< Each one's Boundary::cut.
  bool fixes_sizes = false;      ///< Then it has no arguments.
};

bool is_open(const TensorInfo& input, size_t axis);

/// Whether the elements of revealed data count as run-time sizes: they are a few integers. Other
/// data is compiled in.
bool holds_sizes(const Tensor& revealed);

/// The open dimensions of the inputs, and then the revealed sizes.
std::vector<Sizes::Argument> arguments_of(const Graph& graph, const SegmentKey& key);
std::vector<int64_t> argument_values(const Graph& graph, const SegmentKey& key);

/// Equal for keys that differ in their arguments alone.
Hash hash_but_arguments(const Graph& graph, const SegmentKey& key);

}  // namespace ocellus
