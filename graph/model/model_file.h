// The .ocel file: a header, a FlatBuffer that holds the graph, then the weights.
#pragma once

#include "graph/base/files.h"
#include "graph/model/graph.h"

namespace ocellus {

/// Verifies the checksum and the structure. The graph's constants point into `file`.
Graph read_model_file(const MappedFile& file);

void write_model_file(const Graph& graph, const std::filesystem::path& path);
std::vector<std::byte> model_file_bytes(const Graph& graph);

/// A graph as a file holds it, but for the elements of its tensors.
struct GraphOutline {
  std::vector<std::byte> structure;
  std::vector<Tensor> tensors;  ///< Its constants and tensor attributes, and its subgraphs'.
};
GraphOutline outline_of(const Graph& graph);

/// Refuses, by name, what a failed download leaves in a model's place.
void refuse_impostors(std::string_view text);

}  // namespace ocellus
