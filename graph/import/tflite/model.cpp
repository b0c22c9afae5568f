#include <algorithm>

#include "graph/base/text.h"
#include "graph/import/importers.h"
#include "graph/import/tflite/metadata.h"
#include "graph/import/tflite/translator.h"

namespace ocellus {
namespace tflite {
namespace {

/// The one that LiteRT's converter writes, and that runs unless another is asked for.
constexpr std::string_view kUsualSignature = "serving_default";

std::vector<std::string> signature_names(const File& file) {
  std::vector<std::string> names;
  for (const Signature* signature : tables_of(file.model().signatures()))
    names.push_back(flatbuffers::GetString(signature->key()));
  return names;
}

/// Null if none is asked for, and the file has no usual one.
const Signature* find_signature(const File& file, const std::string& wanted) {
  const std::vector<std::string> names = signature_names(file);
  const auto found = std::ranges::find(names, wanted.empty() ? kUsualSignature : wanted);
  if (found != names.end()) return file.model().signatures()->Get(found - names.begin());
  if (wanted.empty()) return nullptr;
  fail(ErrorCode::InvalidInput, "the model has no signature '{}'; it has {}", wanted,
       names.empty() ? "none" : join(names));
}

/// Gives the inputs the names that they have in the signature, and frees its outputs' names.
void name_inputs(Tensors& tensors, const Signature& signature) {
  std::set<std::string> taken;
  for (const auto* ports : {signature.inputs(), signature.outputs()}) {
    for (const Port* port : tables_of(ports)) taken.insert(flatbuffers::GetString(port->name()));
  }
  for (int64_t tensor = 0; tensor < tensors.size(); ++tensor) {
    if (taken.contains(tensors.name(tensor)))
      tensors.bind(tensor, fmt::format("{}#{}", tensors.name(tensor), tensor));
  }
  for (const Port* port : tables_of(signature.inputs()))
    tensors.bind(port->tensor(), flatbuffers::GetString(port->name()));
}

void name_outputs(Graph& graph, const Tensors& tensors, const Signature& signature) {
  for (const Port* port : tables_of(signature.outputs())) {
    std::string name = flatbuffers::GetString(port->name());
    const auto found =
        std::ranges::find(graph.outputs, tensors.name(port->tensor()), &TensorInfo::name);
    TensorInfo& output = found != graph.outputs.end()
                             ? *found
                             : graph.outputs.emplace_back(tensors.info(port->tensor()));
    if (name == output.name) continue;
    // Inputs and outputs share their names here, but not in a signature.
    if (std::ranges::count(graph.inputs, name, &TensorInfo::name) > 0) name += "_out";
    graph.nodes.push_back({"Identity", {output.name}, {name}});
    output.name = name;
  }
}

}  // namespace
}  // namespace tflite

std::vector<std::string> tflite_operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : tflite::all_rules()) names.push_back(name);
  return names;
}

std::vector<std::string> tflite_signatures(const MappedFile& contents) {
  return tflite::signature_names(tflite::File(contents));
}

Graph import_tflite(const MappedFile& contents, const std::string& signature,
                    const Definer& given) {
  const tflite::File file(contents);
  const tflite::Signature* chosen = tflite::find_signature(file, signature);
  const int64_t subgraph = chosen != nullptr ? chosen->graph() : 0;
  const tflite::Signature* naming = signature.empty() ? nullptr : chosen;
  tflite::Tensors tensors(file, subgraph, "");
  if (naming != nullptr) tflite::name_inputs(tensors, *naming);

  Graph graph{.has_default_sizes = true};
  for (const int64_t tensor : tflite::to_list(tensors.subgraph().inputs()))
    graph.inputs.push_back(tensors.info(tensor));
  tflite::Translator(file, graph).translate_model(tensors, subgraph, given);
  for (const int64_t tensor : tflite::to_list(tensors.subgraph().outputs()))
    graph.outputs.push_back(tensors.info(tensor));
  tflite::read_metadata(file, subgraph, graph);
  if (naming != nullptr) tflite::name_outputs(graph, tensors, *naming);
  return graph;
}

}  // namespace ocellus
