#include "runtime/bindings/onnxruntime/context_node.h"

#include <algorithm>

#include "graph/model/model_file.h"

namespace ocellus::provider {
namespace {

constexpr const char* kContextOperator = "EPContext";
constexpr const char* kContextDomain = "com.microsoft";
constexpr const char* kContextSource = "source";
constexpr const char* kContextContents = "ep_cache_context";

std::string text_attribute(Ort::ConstNode node, std::string_view name) {
  std::string text;
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetName() == name) Ort::ThrowOnError(attribute.GetValue(text));
  }
  return text;
}

std::vector<std::string> port_names(const std::vector<TensorInfo>& tensors) {
  std::vector<std::string> names;
  for (const TensorInfo& tensor : tensors) names.push_back(tensor.name);
  return names;
}

}  // namespace

Ort::Node make_context_node(const std::string& name, const Graph& part) {
  const std::vector<std::byte> file = model_file_bytes(part);
  if (!std::in_range<int>(file.size())) {
    fail(ErrorCode::Unsupported,
         "a part of {} bytes does not fit in an ONNX file: turn ep.context_enable off",
         file.size());
  }
  const std::string_view source = kProviderName;
  const int64_t is_embedded = 1;
  std::vector<Ort::OpAttr> attributes;
  attributes.emplace_back(kContextSource, source.data(), static_cast<int>(source.size()),
                          ORT_OP_ATTR_STRING);
  attributes.emplace_back("embed_mode", &is_embedded, 1, ORT_OP_ATTR_INT);
  attributes.emplace_back(kContextContents, file.data(), static_cast<int>(file.size()),
                          ORT_OP_ATTR_STRING);
  return {kContextOperator,        kContextDomain,           name,
          port_names(part.inputs), port_names(part.outputs), attributes};
}

bool is_context_node(Ort::ConstNode node) {
  return node.GetOperatorType() == kContextOperator && node.GetDomain() == kContextDomain &&
         text_attribute(node, kContextSource) == kProviderName;
}

void unpack_context_node(Ort::ConstNode node, Graph& graph) {
  Graph part = in_context(fmt::format("node '{}' ({})", node.GetName(), kContextOperator), [&] {
    return read_model_file(copy_to_memory(bytes_of(text_attribute(node, kContextContents))));
  });
  // The model around the node may have been renamed, or merged with another.
  std::map<std::string, std::string> ports;
  const auto connect = [&](const std::vector<TensorInfo>& inner,
                           const std::vector<Ort::ConstValueInfo>& outer) {
    require(
        inner.size() == outer.size() &&
            std::ranges::none_of(outer, [](Ort::ConstValueInfo value) { return value == nullptr; }),
        "node '{}' lacks the inputs or the outputs that it was written with", node.GetName());
    for (size_t i = 0; i < inner.size(); ++i) ports[inner[i].name] = outer[i].GetName();
  };
  connect(part.inputs, node.GetInputs());
  connect(part.outputs, node.GetOutputs());
  const std::string prefix = fmt::format("{}/{}/", kContextOperator, node.GetId());
  const auto outer_name = [&](const std::string& name) {
    return ports.contains(name) ? ports.at(name) : prefix + name;
  };
  for (const auto& [name, tensor] : part.constants)
    graph.constants.push_back({outer_name(name), tensor});
  for (Node& inner : part.nodes) {
    inner.rename(outer_name);
    graph.nodes.push_back(std::move(inner));
  }
}

}  // namespace ocellus::provider
