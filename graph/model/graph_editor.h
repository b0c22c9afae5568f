// Puts a graph together in code, or extends one.
#pragma once

#include <unordered_set>

#include "graph/model/graph.h"

namespace ocellus {

using Names = std::vector<std::string>;

/// A method that makes a tensor gives its name. Nothing is checked until the graph is validated.
class GraphEditor {
 public:
  GraphEditor() = default;
  GraphEditor(Graph start, std::string name_prefix);

  /// An empty name is made up.
  std::string add_input(TensorInfo input);
  void add_output(const std::string& name) { graph.outputs.push_back({name}); }

  /// An empty `name` is made up.
  std::string constant(const Tensor& tensor, std::string name = "");
  /// i64, of rank 1.
  std::string integers(const Shape& values);
  std::string scalar(double value, DataType type = DataType::F32);

  /// Adds a node whose results are named already. Every node comes through here.
  void add_node(Node node);
  std::string add(const std::string& op, Names inputs, Attributes attributes = {});
  Names add_many(size_t outputs, const std::string& op, Names inputs, Attributes attributes = {});

  std::string cast(const std::string& x, DataType type);
  std::string reshape(const std::string& x, const Shape& shape);
  std::string transpose(const std::string& x, const Shape& order);

  /// A branch, or the body of a loop. What `build` adds goes into it, and `build` gives its
  /// outputs. If that throws, the builder cannot be used again.
  std::shared_ptr<const Graph> nest(size_t inputs, const std::function<Names(const Names&)>& build);

  /// The prefix, `what` and a number. No tensor of the first graph, and none that this builder has
  /// added or named, has it.
  std::string fresh_name(std::string_view what);

  Graph graph;
  std::string prefix;     ///< Of the names that are made up.
  std::string node_name;  ///< Of the nodes that add() makes. If empty, each goes by its result.

 private:
  std::string numbered(std::string_view what, size_t least);

  std::unordered_set<std::string> taken_;
};

}  // namespace ocellus
