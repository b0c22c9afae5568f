#include <set>

#include "graph/base/fail.h"
#include "graph/import/importers.h"
#include "graph/import/metadata_keys.h"
#include "graph/import/onnx/bfloats.h"
#include "graph/import/onnx/functions.h"
#include "graph/import/onnx/notes.h"
#include "graph/import/onnx/sequences.h"
#include "graph/import/onnx/tensor.h"
#include "graph/import/onnx_node.h"
#include "graph/lower/validate.h"

namespace ocellus {
namespace {

/// AttributeProto.AttributeType.
enum AttributeType : std::uint8_t {
  kUndefined,
  kFloat,
  kInt,
  kString,
  kTensor,
  kGraph,
  kFloats,
  kInts,
  kStrings,
  kSparseTensor = 11
};

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::string operator_name(const onnx::Node& node) {
  return is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

/// The operators and nothing else, so that they can all be checked before any other fault stops
/// the import.
Graph skeleton_of(const onnx::Graph& stored) {
  Graph graph;
  for (const onnx::Node& source : stored.node()) {
    Node node{.op = operator_name(source),
              .outputs = {source.output().begin(), source.output().end()},
              .name = source.name()};
    for (const onnx::Attribute& attribute : source.attribute()) {
      if (!attribute.has_g()) continue;
      node.attributes.emplace(attribute.name(),
                              std::make_shared<const Graph>(skeleton_of(attribute.g())));
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

/// The earliest files leave the type out.
int type_of(const onnx::Attribute& attribute) {
  if (attribute.type() != kUndefined) return attribute.type();
  if (attribute.has_f()) return kFloat;
  if (attribute.has_i()) return kInt;
  if (attribute.has_s()) return kString;
  if (attribute.has_t()) return kTensor;
  if (attribute.has_g()) return kGraph;
  if (attribute.floats_size() > 0) return kFloats;
  return attribute.strings_size() > 0 ? kStrings : kInts;
}

TensorInfo read_info(const onnx::ValueInfo& stored) {
  const onnx::Type& type = stored.type();
  if (type.has_sequence_type() || type.has_map_type() || type.has_optional_type() ||
      type.has_sparse_tensor_type()) {
    fail(ErrorCode::Unsupported, "sequences, maps, optionals and sparse tensors are not supported");
  }
  TensorInfo info{.name = stored.name()};
  if (type.tensor_type().elem_type() != 0) info.type = held_type(type.tensor_type().elem_type());
  if (!type.tensor_type().has_shape()) return info;
  std::vector<Dimension> dimensions;
  for (const onnx::Dimension& dimension : type.tensor_type().shape().dim()) {
    const bool is_fixed = dimension.has_dim_value() && dimension.dim_value() >= 0;
    dimensions.push_back(is_fixed ? Dimension{dimension.dim_value()}
                                  : Dimension{{}, dimension.dim_param()});
  }
  info.shape = dimensions;
  return info;
}

struct Importer {
  ExternalData external;
  std::map<std::string, int> opsets;
  std::set<std::string> widened;  ///< The constants that had 4 bits.

  Attribute read(onnx::Attribute& stored) {
    switch (type_of(stored)) {
      case kFloat: return stored.f();
      case kInt: return stored.i();
      case kString: return stored.s();
      case kTensor: return take_onnx_tensor(*stored.mutable_t(), external);
      case kSparseTensor: return take_sparse_tensor(*stored.mutable_sparse_tensor(), external);
      case kGraph: return std::make_shared<const Graph>(read(*stored.mutable_g()));
      case kFloats: return std::vector<float>(stored.floats().begin(), stored.floats().end());
      case kInts: return std::vector<int64_t>(stored.ints().begin(), stored.ints().end());
      case kStrings:
        return std::vector<std::string>(stored.strings().begin(), stored.strings().end());
      default:
        fail(ErrorCode::Unsupported, "attribute '{}' has a type that is not supported",
             stored.name());
    }
  }

  Node read(onnx::Node& stored) {
    Node node{.op = operator_name(stored),
              .inputs = {stored.input().begin(), stored.input().end()},
              .outputs = {stored.output().begin(), stored.output().end()},
              .name = stored.name()};
    in_context(node.describe(), [&] {
      const auto opset = opsets.find(is_standard(stored.domain()) ? "" : stored.domain());
      require(opset != opsets.end(), "the file gives no opset for it; it may be cut short");
      node.opset = opset->second;
      for (const std::string& input : node.inputs) {
        if (widened.contains(input)) adapt_to_nibbles(node, input);
      }
      for (onnx::Attribute& attribute : *stored.mutable_attribute())
        node.attributes.emplace(attribute.name(), read(attribute));
    });
    adapt_onnx_node(node);
    return node;
  }

  Tensor read_weights(onnx::Tensor& stored) {
    const std::optional<Tensor> bytes = take_nibbles(stored, external);
    if (bytes) widened.insert(stored.name());
    return bytes ? *bytes : take_onnx_tensor(stored, external);
  }

  Graph read(onnx::Graph& stored) {
    Graph graph;
    std::set<std::string> weights;
    const std::set<std::string> bfloats = find_bfloats(stored);
    for (onnx::Tensor& tensor : *stored.mutable_initializer()) {
      weights.insert(tensor.name());
      graph.constants.push_back({tensor.name(), in_context("constant '" + tensor.name() + "'",
                                                           [&] { return read_weights(tensor); })});
    }
    for (onnx::SparseTensor& tensor : *stored.mutable_sparse_initializer()) {
      const std::string name = tensor.values().name();
      weights.insert(name);
      graph.constants.push_back({name, in_context("constant '" + name + "'", [&] {
                                   return take_sparse_tensor(tensor, external);
                                 })});
    }
    for (const onnx::ValueInfo& input : stored.input()) {
      if (weights.contains(input.name())) continue;  // Older exporters list weights as inputs too.
      graph.inputs.push_back(
          in_context("input '" + input.name() + "'", [&] { return read_info(input); }));
    }
    for (const onnx::ValueInfo& output : stored.output()) {
      graph.outputs.push_back(
          in_context("output '" + output.name() + "'", [&] { return read_info(output); }));
    }
    for (onnx::Node& source : *stored.mutable_node()) {
      Node node = read(source);
      const char* value = node.has("sparse_value") ? "sparse_value" : "value";
      if (node.op == "Constant" && node.has(value) && node.outputs.size() == 1) {
        graph.constants.push_back({node.outputs[0], node.tensor(value)});
      } else {
        graph.nodes.push_back(std::move(node));
      }
    }
    round_to_bfloats(graph, bfloats);
    return graph;
  }
};

}  // namespace

Graph import_onnx(Bytes contents, const std::filesystem::path& path, const Definer& given) {
  require(contents.size() <= INT32_MAX,
          "an ONNX file cannot pass 2 GiB: save its weights as external data");
  onnx::Model model;
  require(
      model.ParseFromArray(contents.data(), static_cast<int>(contents.size())) && model.has_graph(),
      "not a valid ONNX model: the file is cut short, damaged, or of another format");
  check_node_count(model.graph().node_size());
  inline_functions(model);
  remove_split_sequences(model);
  check_operators_are_supported(skeleton_of(model.graph()), given);
  Importer importer{ExternalData(path), {}};
  for (const onnx::OperatorSet& set : model.opset_import()) {
    importer.opsets.emplace(is_standard(set.domain()) ? "" : set.domain(), set.version());
  }
  if (model.ir_version() < 3) importer.opsets.emplace("", 1);
  Graph graph = importer.read(*model.mutable_graph());
  graph.notes = read_notes(model, graph.constants);
  for (const auto& [key, value] : graph.notes.entries) {
    if (std::ranges::count(kMetadataKeys, key) > 0) graph.metadata[key] = value;
  }
  return graph;
}

}  // namespace ocellus
