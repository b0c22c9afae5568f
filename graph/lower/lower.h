// From a region's operators to primitives.
#pragma once

#include "graph/lower/interface.h"
#include "graph/lower/region_key.h"
#include "graph/primitives/program.h"

namespace ocellus {

struct Lowered {
  Program program;
  Interface interface;
};

/// The open ones of `arguments`, which are the key's or none, become run-time sizes. The program
/// is smaller, and sooner made, for a device that `takes_serial_forms`.
Lowered lower_region(const SplitModel& model, const RegionKey& key, const Arguments& arguments = {},
                     bool takes_serial_forms = false);

// These take a validated graph, and lower its first region. Most models have no other.

Lowered lower(const Graph& graph, const std::vector<Shape>& input_shapes);
/// With the open dimensions as run-time sizes.
Lowered lower_for_any_size(const Graph& graph, const std::vector<Shape>& input_shapes);
/// With every loop unrolled that constants and sizes decide. Most callers want only its shapes, and
/// so no status word.
Lowered lower_unrolled(const Graph& graph, const std::vector<Shape>& input_shapes,
                       bool checks_values = false);

/// What a status word says has gone wrong, with the nodes' names. Nothing if all is well.
std::optional<std::string> describe_fault(const Graph& graph, const Status& status,
                                          const Tensor& word);

/// Validates a graph without inputs, and gives its outputs.
std::vector<Tensor> evaluate_constant_graph(Graph graph);

/// Replaces the declared types and shapes of the graph's outputs by inferred ones. With fixed input
/// shapes this checks every node of the first region, and throws at the first that is wrong.
void infer_outputs(Graph& graph);

/// Of a graph with fixed inputs: the types and shapes that its outputs have if every count that
/// depends on data is 1. None if that does not tell.
std::vector<TensorInfo> example_outputs(const Graph& graph);

}  // namespace ocellus
