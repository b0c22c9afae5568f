// Each importer turns one format into a graph that is not yet validated.
#pragma once

#include "graph/base/files.h"
#include "graph/model/definition.h"

namespace ocellus {

struct ImportChain {
  /// The files that are being imported, outermost first. The last is the one at hand.
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> weight_folders;
  std::string signature;  ///< Of the outermost file.
  Definer given;
};

/// Picks the importer for the last file of the chain, and defines the nodes that are given.
Graph import_graph(const ImportChain& chain);

bool has_tflite_mark(std::string_view text);

/// With no path, external data is refused.
Graph import_onnx(Bytes contents, const std::filesystem::path& path, const Definer& given = {});
/// A signature gives the inputs and outputs its names for them. With none they keep their tensors'.
Graph import_tflite(const MappedFile& contents, const std::string& signature = "",
                    const Definer& given = {});
std::vector<std::string> tflite_signatures(const MappedFile& contents);
/// The chain may have no file, and paths are then relative to the current folder.
Graph import_description(std::string_view text, const ImportChain& chain);

/// The TFLite operators that can be imported.
std::vector<std::string> tflite_operator_names();

/// A serialised ONNX TensorProto, as .pb files hold.
Tensor parse_onnx_tensor(Bytes contents);

}  // namespace ocellus
