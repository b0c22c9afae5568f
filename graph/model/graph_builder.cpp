#include "graph/model/graph_builder.h"

#include <fmt/core.h>

#include <utility>

namespace ocellus {

GraphBuilder::GraphBuilder(Graph start, std::string name_prefix)
    : graph(std::move(start)), prefix(std::move(name_prefix)) {
  for (const TensorInfo& input : graph.inputs) taken_.insert(input.name);
  for (const Constant& each : graph.constants) taken_.insert(each.name);
  for (const Node& node : graph.nodes) taken_.insert(node.outputs.begin(), node.outputs.end());
}

std::string GraphBuilder::add_input(TensorInfo input) {
  if (input.name.empty()) input.name = numbered("input", graph.inputs.size());
  taken_.insert(input.name);
  return graph.inputs.emplace_back(std::move(input)).name;
}

std::string GraphBuilder::constant(const Tensor& tensor, std::string name) {
  if (name.empty()) name = numbered("constant", graph.constants.size());
  taken_.insert(name);
  graph.constants.push_back({name, tensor});
  return name;
}

std::string GraphBuilder::integers(const Shape& values) {
  return constant(make_integer_tensor(DataType::I64, {std::ssize(values)}, values));
}

std::string GraphBuilder::scalar(double value, DataType type) {
  return constant(make_tensor(type, {}, {value}));
}

void GraphBuilder::add_node(Node node) {
  taken_.insert(node.outputs.begin(), node.outputs.end());
  graph.nodes.push_back(std::move(node));
}

std::string GraphBuilder::add(const std::string& op, Names inputs, Attributes attributes) {
  return add_many(1, op, std::move(inputs), std::move(attributes))[0];
}

Names GraphBuilder::add_many(size_t outputs, const std::string& op, Names inputs,
                             Attributes attributes) {
  Names results;
  while (results.size() < outputs)
    results.push_back(numbered(op, graph.nodes.size() + results.size()));
  add_node({op, std::move(inputs), results, std::move(attributes), node_name});
  return results;
}

std::string GraphBuilder::cast(const std::string& x, DataType type) {
  return add("Cast", {x}, {{"to", to_onnx_type(type)}});
}

std::string GraphBuilder::reshape(const std::string& x, const Shape& shape) {
  return add("Reshape", {x, integers(shape)});
}

std::string GraphBuilder::transpose(const std::string& x, const Shape& order) {
  return add("Transpose", {x}, {{"perm", order}});
}

std::shared_ptr<const Graph> GraphBuilder::nest(size_t inputs,
                                                const std::function<Names(const Names&)>& build) {
  Graph outer = std::exchange(graph, {});
  Names names;
  while (names.size() < inputs) names.push_back(add_input({}));
  for (const std::string& name : build(names)) add_output(name);
  // A shape that nothing needs would still be read back in each iteration of a loop.
  remove_unused(graph);
  return std::make_shared<const Graph>(std::exchange(graph, std::move(outer)));
}

std::string GraphBuilder::fresh_name(std::string_view what) {
  return numbered(what, graph.nodes.size());
}

std::string GraphBuilder::numbered(std::string_view what, size_t least) {
  for (size_t number = least;; ++number) {
    const auto [name, is_new] = taken_.insert(fmt::format("{}{}{}", prefix, what, number));
    if (is_new) return *name;
  }
}

}  // namespace ocellus
