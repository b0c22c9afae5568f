// Each importer turns one format into a graph that is not yet validated.
#pragma once

#include "graph/base/files.h"
#include "graph/model/graph.h"

namespace ocellus {

struct ImportChain {
  /// The files that are being imported, outermost first. The last is the one at hand.
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> weight_folders;
  std::string signature;  ///< Of the outermost file.
};

/// Picks the importer for the last file of the chain.
Graph import_graph(const ImportChain& chain);

bool has_tflite_mark(std::string_view text);

/// With no path, external data is refused.
Graph import_onnx(Bytes contents, const std::filesystem::path& path);
/// A signature gives the inputs and outputs its names for them. With none they keep their tensors'.
Graph import_tflite(const MappedFile& contents, const std::string& signature = "");
std::vector<std::string> tflite_signatures(const MappedFile& contents);
Graph import_description(std::string_view text, const ImportChain& chain);

/// The TFLite operators that can be imported.
std::vector<std::string> tflite_operator_names();

/// A serialised ONNX TensorProto, as .pb files hold.
Tensor parse_onnx_tensor(Bytes contents);

/// Appends the nodes and constants of `part` to `graph`, with its inputs and outputs bound to those
/// of `call` in order, and its other names prefixed by the call's. A part that takes a batch of one
/// runs on each sample of a larger one. Its inputs must have the types and shapes that it declares.
void inline_graph(Graph& graph, const Graph& part, const Node& call);

}  // namespace ocellus
