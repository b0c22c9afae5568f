// Gives nodes the definitions of a user's operators, and keeps those that have none as unknown.
#pragma once

#include "graph/base/files.h"
#include "graph/model/definition.h"

namespace ocellus {

/// Throws, naming it, if one of them is wrong. With `keeps_unknown` it has every operator that
/// Ocellus lacks.
Definer make_definer(const std::vector<CustomOperator>& operators, bool keeps_unknown = false);

/// An .ocel file, with these definitions.
Model open_model_file(const MappedFile& file, const std::vector<CustomOperator>& operators,
                      bool keeps_unknown_nodes = false);

bool has_unknown_nodes(const Graph& graph);
/// If there are unknown nodes, drops all nodes that the outputs do not need.
void cut_before_unknown_nodes(Graph& graph);

/// Whether it has a user's kernel for which the host has no function.
bool needs_opencl(const Graph& graph);

}  // namespace ocellus
