#include "graph/model/graph.h"

#include <algorithm>
#include <array>
#include <set>

#include "graph/base/fail.h"
#include "graph/model/definition.h"

namespace ocellus {
namespace {

/// Indexed by ONNX's type code.
constexpr std::array<std::string_view, 25> kOnnxTypes = {"undefined",
                                                         "f32",
                                                         "u8",
                                                         "i8",
                                                         "u16",
                                                         "i16",
                                                         "i32",
                                                         "i64",
                                                         "string",
                                                         "bool",
                                                         "f16",
                                                         "f64",
                                                         "u32",
                                                         "u64",
                                                         "complex64",
                                                         "complex128",
                                                         "bfloat16",
                                                         "float8e4m3fn",
                                                         "float8e4m3fnuz",
                                                         "float8e5m2",
                                                         "float8e5m2fnuz",
                                                         "uint4",
                                                         "int4",
                                                         "float4e2m1",
                                                         "float8e8m0"};

template <class T>
const T* find_as(const Node& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

template <class T>
T get(const Node& node, std::string_view name, std::optional<T> fallback, std::string_view kind) {
  if (const T* value = find_as<T>(node, name)) return *value;
  require(!node.has(name), "attribute '{}' must be {}", name, kind);
  if (!fallback) fail(ErrorCode::InvalidModel, "attribute '{}' is missing", name);
  return *std::move(fallback);
}

}  // namespace

int64_t Node::integer(std::string_view attribute, std::optional<int64_t> fallback) const {
  return get(*this, attribute, fallback, "an integer");
}

bool Node::flag(std::string_view attribute, bool fallback) const {
  return integer(attribute, fallback ? 1 : 0) != 0;
}

float Node::real(std::string_view attribute, std::optional<float> fallback) const {
  if (const auto* whole = find_as<int64_t>(*this, attribute)) return static_cast<float>(*whole);
  return get(*this, attribute, fallback, "a number");
}

std::string Node::text(std::string_view attribute, std::optional<std::string> fallback) const {
  return get(*this, attribute, std::move(fallback), "a string");
}

std::vector<int64_t> Node::integers(std::string_view attribute,
                                    std::optional<std::vector<int64_t>> fallback) const {
  return get(*this, attribute, std::move(fallback), "a list of integers");
}

std::vector<float> Node::reals(std::string_view attribute) const {
  if (const auto* whole = find_as<std::vector<int64_t>>(*this, attribute)) {
    return {whole->begin(), whole->end()};
  }
  return get<std::vector<float>>(*this, attribute, {}, "a list of numbers");
}

Tensor Node::tensor(std::string_view attribute) const {
  return get<Tensor>(*this, attribute, {}, "a tensor");
}

std::vector<std::string> Node::texts(std::string_view attribute,
                                     std::vector<std::string> fallback) const {
  return get<std::vector<std::string>>(*this, attribute, std::move(fallback), "a list of strings");
}

const Graph& Node::graph(std::string_view attribute) const {
  return *get<std::shared_ptr<const Graph>>(*this, attribute, {}, "a graph");
}

std::vector<std::string> Node::needed_names() const {
  std::vector<std::string> names = inputs;
  for (const auto& [key, value] : attributes) {
    if (!std::holds_alternative<std::shared_ptr<const Graph>>(value)) continue;
    const Graph& body = graph(key);
    std::set<std::string> used;
    for (const TensorInfo& output : body.outputs) used.insert(output.name);
    for (const Node& node : body.nodes) {
      for (const std::string& needed : node.needed_names()) used.insert(needed);
    }
    for (const TensorInfo& input : body.inputs) used.erase(input.name);
    for (const Constant& constant : body.constants) used.erase(constant.name);
    for (const Node& node : body.nodes) {
      for (const std::string& output : node.outputs) used.erase(output);
    }
    names.insert(names.end(), used.begin(), used.end());
  }
  std::erase(names, "");
  return names;
}

void Node::rename(const std::function<std::string(const std::string&)>& change) {
  for (std::vector<std::string>* names : {&inputs, &outputs}) {
    for (std::string& own : *names) own = own.empty() ? own : change(own);
  }
  for (auto& [key, value] : attributes) {
    if (!std::holds_alternative<std::shared_ptr<const Graph>>(value)) continue;
    Graph body = graph(key);
    for (TensorInfo& input : body.inputs) input.name = change(input.name);
    for (TensorInfo& output : body.outputs) output.name = change(output.name);
    for (Constant& constant : body.constants) constant.name = change(constant.name);
    for (Node& node : body.nodes) node.rename(change);
    value = std::make_shared<const Graph>(std::move(body));
  }
}

std::string Node::label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }

std::string Node::describe() const { return fmt::format("node '{}' ({})", label(), op); }

Producers producers_in(const Graph& graph) {
  Producers producers;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) producers[name] = &node;
  }
  return producers;
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    if (node.definition && node.definition->body) for_each_node(*node.definition->body, visit);
    for (const auto& [name, value] : node.attributes) {
      if (std::holds_alternative<std::shared_ptr<const Graph>>(value))
        for_each_node(node.graph(name), visit);
    }
  }
}

void change_each_node(Graph& graph, const std::function<void(Node&)>& change) {
  for (Node& node : graph.nodes) {
    change(node);
    for (auto& [name, value] : node.attributes) {
      if (!std::holds_alternative<std::shared_ptr<const Graph>>(value)) continue;
      Graph body = node.graph(name);
      change_each_node(body, change);
      value = std::make_shared<const Graph>(std::move(body));
    }
  }
}

void remove_unused(Graph& graph, std::vector<std::string> pending) {
  const Producers producers = producers_in(graph);
  std::set<std::string> needed;
  for (const TensorInfo& output : graph.outputs) pending.push_back(output.name);
  while (!pending.empty()) {
    const std::string name = pending.back();
    pending.pop_back();
    if (name.empty() || !needed.insert(name).second || !producers.contains(name)) continue;
    std::ranges::copy(producers.at(name)->needed_names(), std::back_inserter(pending));
  }
  std::erase_if(graph.constants, [&](const Constant& each) { return !needed.contains(each.name); });
  std::erase_if(graph.nodes, [&](const Node& node) {
    return std::ranges::none_of(node.outputs,
                                [&](const auto& name) { return needed.contains(name); });
  });
}

DataType from_onnx_type(int64_t code) {
  if (code < 0 || code >= std::ssize(kOnnxTypes)) {
    fail(ErrorCode::Unsupported, "element type {} is not supported", code);
  }
  if (const auto type = parse_data_type(kOnnxTypes[code])) return *type;
  fail(ErrorCode::Unsupported, "element type {} is not supported", kOnnxTypes[code]);
}

int64_t to_onnx_type(DataType type) {
  return std::ranges::find(kOnnxTypes, name_of(type)) - kOnnxTypes.begin();
}

}  // namespace ocellus
