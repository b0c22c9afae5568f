// The .ocel file: a header, a FlatBuffer that holds the graph, then the weights.
#pragma once

#include "graph/files.h"
#include "graph/graph.h"

namespace ocellus {

/// Verifies the checksum and the structure. The graph's constants point into `file`.
Graph read_model_file(const MappedFile& file);

void write_model_file(const Graph& graph, const std::filesystem::path& path);

}  // namespace ocellus
