#include "graph/import/tflite/translator.h"

#include <algorithm>
#include <utility>

#include "graph/lower/lower.h"
#include "graph/lower/validate.h"

namespace ocellus::tflite {
namespace {

constexpr int kMaxCallDepth = 16;
/// A custom operator's name may be one of ONNX's too.
constexpr const char* kUnknownPrefix = "tflite.";

Shape called_subgraphs(const Operator& source) {
  if (const auto* branch = source.options_as_If())
    return {branch->then_graph(), branch->else_graph()};
  if (const auto* loop = source.options_as_While()) return {loop->condition(), loop->body()};
  if (const auto* once = source.options_as_CallOnce()) return {once->graph()};
  return {};
}

/// The operator as a node of that name, for messages.
Node as_node(const File& file, const Tensors& tensors, const Operator& source) {
  const Shape outputs = to_list(source.outputs());
  return {.op = file.name_of(source), .name = outputs.empty() ? "" : tensors.name(outputs[0])};
}

void add_constants(const Tensors& tensors, Graph& graph) {
  const Shape inputs = to_list(tensors.subgraph().inputs());
  std::set<int64_t> written(inputs.begin(), inputs.end());
  for (const Operator* step : tables_of(tensors.subgraph().operators())) {
    for (const int64_t tensor : to_list(step->outputs())) written.insert(tensor);
  }
  for (int64_t tensor = 0; tensor < tensors.size(); ++tensor) {
    if (written.contains(tensor)) continue;
    const Shape shape = to_list(tensors.stored(tensor).shape());
    if (const auto data = tensors.data(tensor)) {
      graph.constants.push_back({tensors.name(tensor), *data});
    } else if (std::ranges::count(shape, 0) > 0) {
      graph.constants.push_back(
          {tensors.name(tensor), allocate(tensors.info(tensor).type, shape).tensor});
    }
  }
}

}  // namespace

Rules all_rules() {
  Rules rules;
  for (const auto add :
       {add_control_rules, add_detection_rules, add_layer_rules, add_math_rules, add_movement_rules,
        add_recurrent_rules, add_coarse_rules, add_list_rules, add_complex_rules})
    add(rules);
  return rules;
}

std::set<int64_t> Translator::reachable_from(int64_t subgraph) const {
  std::set<int64_t> seen;
  for (Shape waiting = {subgraph}; !waiting.empty();) {
    const int64_t next = waiting.back();
    waiting.pop_back();
    if (!seen.insert(next).second) continue;
    for (const Operator* step : tables_of(file_.subgraph(next).operators()))
      std::ranges::copy(called_subgraphs(*step), std::back_inserter(waiting));
  }
  return seen;
}

void Translator::translate_model(Tensors& tensors, int64_t subgraph, const Definer& given) {
  const std::set<int64_t> subgraphs = reachable_from(subgraph);
  Graph unsupported;
  for (const int64_t number : subgraphs) {
    const Tensors own(file_, number, "");
    for (const Operator* step : tables_of(own.subgraph().operators())) {
      Node node = as_node(file_, own, *step);
      if (rules_.contains(node.op)) continue;
      node.op = kUnknownPrefix + node.op;
      unsupported.nodes.push_back(std::move(node));
    }
  }
  check_operators_are_supported(unsupported, given);
  for (const int64_t number : subgraphs) add_variable_tensors(number);
  translate(tensors, graph_);
  for (const auto& [place, key] : variable_tensors_) {
    if (place.first == &tensors.subgraph())
      graph_.nodes.push_back({"Identity", {variables_.at(key)}, {tensors.name(place.second)}});
  }
  keep_states();
}

void Translator::translate(Tensors& tensors, Graph& graph) {
  add_constants(tensors, graph);
  for (const Operator* step : tables_of(tensors.subgraph().operators())) {
    check_node_count(++operators_);
    Node node = as_node(file_, tensors, *step);
    if (node.name.empty()) node.name = fmt::format("{}#{}", node.op, operators_);
    in_context(node.describe(), [&] {
      Translation translation(*this, tensors, *step, node.name);
      if (const auto rule = rules_.find(node.op); rule != rules_.end()) {
        rule->second(translation);
      } else {
        translate_unknown(translation, kUnknownPrefix + node.op);
      }
      translation.check_all_is_used();
      std::ranges::move(translation.graph.constants, std::back_inserter(graph.constants));
      std::ranges::move(translation.graph.nodes, std::back_inserter(graph.nodes));
    });
  }
}

Names Translator::call(int64_t subgraph, const Names& arguments, const std::string& prefix,
                       Graph& graph) {
  require(++depth_ <= kMaxCallDepth, "subgraphs are nested more than {} deep", kMaxCallDepth);
  Tensors tensors(file_, subgraph, prefix + "/");
  const Shape inputs = to_list(tensors.subgraph().inputs());
  require(inputs.size() == arguments.size(), "subgraph {} takes {} inputs, but is given {}",
          subgraph, inputs.size(), arguments.size());
  for (size_t i = 0; i < inputs.size(); ++i) tensors.bind(inputs[i], arguments[i]);
  translate(tensors, graph);
  Names results;
  for (const int64_t output : to_list(tensors.subgraph().outputs()))
    results.push_back(value_of(tensors, output));
  --depth_;
  return results;
}

void Translator::initialise(int64_t subgraph) {
  if (depth_ > 0) fail(ErrorCode::Unsupported, "it is only supported in the outermost graph");
  Variables outer = std::exchange(variables_, {});
  Graph once;
  call(subgraph, {}, "once", once);
  const Variables assigned = std::exchange(variables_, std::move(outer));
  if (assigned.empty()) return;
  for (const auto& [key, value] : assigned) once.outputs.push_back({value});
  const std::vector<ocellus::Tensor> values = evaluate_constant_graph(std::move(once));
  auto next = values.begin();
  for (const auto& [key, value] : assigned) add_state(key, *next++);
}

void Translator::add_state(const std::string& key, const ocellus::Tensor& initial) {
  const std::string name = key + "/before";
  if (!variables_.emplace(key, name).second)
    fail(ErrorCode::Unsupported, "{} is given its first value after it has been assigned", key);
  states_.push_back({key, name, initial});
}

void Translator::add_variable_tensors(int64_t subgraph) {
  const Tensors tensors(file_, subgraph, "");
  const Shape inputs = to_list(tensors.subgraph().inputs());
  for (int64_t tensor = 0; tensor < tensors.size(); ++tensor) {
    if (!tensors.stored(tensor).is_variable() || std::ranges::count(inputs, tensor) > 0) continue;
    const TensorInfo info = tensors.info(tensor);
    require(!tensors.data(tensor), "variable '{}' cannot have data", info.name);
    const NewTensor zeros = allocate(info.type, to_list(tensors.stored(tensor).shape()));
    // LiteRT starts an i8 at its zero point, and any other type at 0.
    const int64_t byte = info.type == DataType::I8 && !info.scale.empty() ? info.zero_point[0] : 0;
    std::fill_n(zeros.data, zeros.tensor.bytes().size(), static_cast<std::byte>(byte));
    const std::string key = fmt::format("variable '{}' of graph {}", info.name, subgraph);
    variable_tensors_[{&tensors.subgraph(), tensor}] = key;
    add_state(key, zeros.tensor);
  }
}

std::string Translator::value_of(const Tensors& tensors, int64_t tensor) const {
  const auto key = variable_tensors_.find({&tensors.subgraph(), tensor});
  if (key == variable_tensors_.end()) return tensors.name(tensor);
  require(variables_.contains(key->second), "{} cannot be used here", key->second);
  return variables_.at(key->second);
}

void Translator::overwrite(Tensors& tensors, int64_t tensor, const std::string& value) {
  const auto key = variable_tensors_.find({&tensors.subgraph(), tensor});
  if (key == variable_tensors_.end()) return tensors.bind(tensor, value);
  variables_[key->second] = value;
}

void Translator::keep_states() {
  for (const auto& [key, name, initial] : states_) {
    const std::string& latest = variables_.at(key);
    if (latest == name) {
      graph_.constants.push_back({name, initial});
      continue;
    }
    graph_.constants.push_back({key + "/initial", initial});
    graph_.nodes.push_back({"ocellus.State", {key + "/initial"}, {name}});
    graph_.nodes.push_back({"ocellus.KeepState", {name, latest}, {key + "/after"}});
  }
}

}  // namespace ocellus::tflite
