// The operator graph: what a model file holds, and what the importers produce.
#pragma once

#include <functional>
#include <map>
#include <variant>

#include "graph/base/tensors.h"

namespace ocellus {

struct Definition;
struct Graph;

using Attribute =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, Tensor, std::shared_ptr<const Graph>>;

using Attributes = std::map<std::string, Attribute, std::less<>>;

/// The ONNX opset of a graph description that names none.
constexpr int kDefaultOpset = 23;

struct Node {
  std::string op;
  std::vector<std::string> inputs;  ///< An empty name is an optional input left out.
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string name;
  /// Kept by the node, since one graph can be composed of files with different opsets.
  int opset = kDefaultOpset;
  /// Set unless the operator is one of Ocellus's: graph/model/definition.h. It is not stored.
  std::shared_ptr<const Definition> definition;

  bool has(std::string_view attribute) const { return attributes.contains(attribute); }

  // Each getter throws if the attribute has another type, or is missing and has no fallback.
  int64_t integer(std::string_view attribute, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view attribute, bool fallback = false) const;
  float real(std::string_view attribute, std::optional<float> fallback = {}) const;
  std::string text(std::string_view attribute, std::optional<std::string> fallback = {}) const;
  std::vector<int64_t> integers(std::string_view attribute,
                                std::optional<std::vector<int64_t>> fallback = {}) const;
  std::vector<float> reals(std::string_view attribute) const;
  Tensor tensor(std::string_view attribute) const;
  std::vector<std::string> texts(std::string_view attribute,
                                 std::vector<std::string> fallback) const;
  const Graph& graph(std::string_view attribute) const;

  /// Its inputs, and the names that its subgraphs take from around it.
  std::vector<std::string> needed_names() const;
  /// Applies `change` to every name in it and in its subgraphs, but for empty ones.
  void rename(const std::function<std::string(const std::string&)>& change);

  /// Its name, or failing that its first output's.
  std::string label() const;
  /// "node 'conv1' (Conv)", for messages.
  std::string describe() const;
};

struct Constant {
  std::string name;
  Tensor tensor;
};

/// What an ONNX file says of itself, with no effect on results.
struct FileNotes {
  std::map<std::string, std::string> fields;  ///< Under ONNX Runtime's names for them.
  std::map<std::string, std::string> entries;
  std::optional<int64_t> version;
  std::vector<TensorInfo> replaceable;  ///< The constants that it lists as inputs too.
  /// An input's name, an axis, and what that denotes.
  std::vector<std::tuple<std::string, size_t, std::string>> denotations;
};

struct Graph {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<Constant> constants;
  std::vector<Node> nodes;  ///< In topological order once validated.
  std::vector<std::string> labels;
  /// Whether its inputs' fixed extents are mere defaults, as in a TFLite file. This is not stored.
  bool has_default_sizes = false;
  /// What its file says of a detector: graph/import/metadata_keys.h.
  std::map<std::string, std::string, std::less<>> metadata;
  FileNotes notes;  ///< These are not stored.
};

/// The node that writes each name.
using Producers = std::map<std::string, const Node*>;
Producers producers_in(const Graph& graph);

/// Visits its nodes, and those of their subgraphs and of their definitions' bodies.
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);
/// Likewise without the bodies. Each subgraph is replaced by its changed copy.
void change_each_node(Graph& graph, const std::function<void(Node&)>& change);

/// Drops the nodes and constants that neither an output nor `pending` needs. The nodes may be in
/// any order.
void remove_unused(Graph& graph, std::vector<std::string> pending = {});

/// The type that ONNX's TensorProto.DataType `code` names, as Cast's `to` holds it.
/// Throws, naming the type, if Ocellus does not have it.
DataType from_onnx_type(int64_t code);
int64_t to_onnx_type(DataType type);

}  // namespace ocellus
