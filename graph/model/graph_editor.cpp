#include "graph/model/graph_editor.h"

#include <fmt/core.h>

#include <utility>

namespace ocellus {

GraphEditor::GraphEditor(Graph start, std::string name_prefix)
    : graph(std::move(start)), prefix(std::move(name_prefix)) {
  for (const TensorInfo& input : graph.inputs) taken_.insert(input.name);
  for (const Constant& each : graph.constants) taken_.insert(each.name);
  for (const Node& node : graph.nodes) taken_.insert(node.outputs.begin(), node.outputs.end());
}

std::string GraphEditor::add_input(TensorInfo input) {
  if (input.name.empty()) input.name = numbered("input", graph.inputs.size());
  taken_.insert(input.name);
  return graph.inputs.emplace_back(std::move(input)).name;
}

std::string GraphEditor::constant(const Tensor& tensor, std::string name) {
  if (name.empty()) name = numbered("constant", graph.constants.size());
  taken_.insert(name);
  graph.constants.push_back({name, tensor});
  return name;
}

std::string GraphEditor::integers(const Shape& values) {
  return constant(make_integer_tensor(DataType::I64, {std::ssize(values)}, values));
}

std::string GraphEditor::scalar(double value, DataType type) {
  return constant(make_tensor(type, {}, {value}));
}

void GraphEditor::add_node(Node node) {
  taken_.insert(node.outputs.begin(), node.outputs.end());
  graph.nodes.push_back(std::move(node));
}

std::string GraphEditor::add(const std::string& op, Names inputs, Attributes attributes) {
  return add_many(1, op, std::move(inputs), std::move(attributes))[0];
}

Names GraphEditor::add_many(size_t outputs, const std::string& op, Names inputs,
                            Attributes attributes) {
  Names results;
  while (results.size() < outputs)
    results.push_back(numbered(op, graph.nodes.size() + results.size()));
  add_node({op, std::move(inputs), results, std::move(attributes), node_name});
  return results;
}

std::string GraphEditor::cast(const std::string& x, DataType type) {
  return add("Cast", {x}, {{"to", to_onnx_type(type)}});
}

std::string GraphEditor::reshape(const std::string& x, const Shape& shape) {
  return add("Reshape", {x, integers(shape)});
}

std::string GraphEditor::transpose(const std::string& x, const Shape& order) {
  return add("Transpose", {x}, {{"perm", order}});
}

std::shared_ptr<const Graph> GraphEditor::nest(size_t inputs,
                                               const std::function<Names(const Names&)>& build) {
  Graph outer = std::exchange(graph, {});
  Names names;
  while (names.size() < inputs) names.push_back(add_input({}));
  for (const std::string& name : build(names)) add_output(name);
  // A shape that nothing needs would still be read back in each iteration of a loop.
  remove_unused(graph);
  return std::make_shared<const Graph>(std::exchange(graph, std::move(outer)));
}

std::string GraphEditor::fresh_name(std::string_view what) {
  return numbered(what, graph.nodes.size());
}

std::string GraphEditor::numbered(std::string_view what, size_t least) {
  for (size_t number = least;; ++number) {
    const auto [name, is_new] = taken_.insert(fmt::format("{}{}{}", prefix, what, number));
    if (is_new) return *name;
  }
}

}  // namespace ocellus
