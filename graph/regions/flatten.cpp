#include <algorithm>
#include <unordered_map>
#include <utility>

#include "graph/model/definition.h"
#include "graph/ops/control/control_flow.h"
#include "graph/regions/passes.h"

namespace ocellus {
namespace {

using NameList = std::vector<Name>;

/// Whether a body gives one of its inputs back as it is. Some exporters hand weights on like that.
bool passes_through(const Graph& body, size_t input, size_t output) {
  std::string_view name = body.outputs[output].name;
  for (size_t position = body.nodes.size(); position-- > 0;) {
    const Node& node = body.nodes[position];
    if (node.op == "Identity" && node.outputs[0] == name) name = node.inputs[0];
  }
  return name == body.inputs[input].name;
}

class Flattener {
 public:
  SplitModel flatten(const Graph& graph) && {
    Body& main = model_.main;
    for (const TensorInfo& input : graph.inputs) main.parameters.push_back(add_tensor(input.name));
    statements_ = &main.statements;
    main.results = add_graph(graph, main.parameters);
    return std::move(model_);
  }

 private:
  /// From the iteration's number and the state to a loop body's results.
  using Iteration = std::function<NameList(Name number, const NameList& state)>;

  Name add_tensor(std::string_view label) {
    model_.tensors.push_back({label});
    return static_cast<Name>(model_.tensors.size() - 1);
  }

  Name add_constant(const Tensor& elements) {
    const Name name = add_tensor("a constant");
    model_.tensors[name].constant = elements;
    return name;
  }

  Name yes() { return add_constant(make_tensor(DataType::Bool, {}, {1})); }

  NameList add_tensors(size_t count) {
    NameList names;
    while (names.size() < count) names.push_back(add_tensor(origin_.path.back()->op));
    return names;
  }

  Name look_up(const std::string& name) const {
    if (name.empty()) return kNoName;
    for (size_t depth = scopes_.size(); depth-- > 0;) {
      const auto found = scopes_[depth].find(name);
      if (found != scopes_[depth].end()) return found->second;
    }
    fail(ErrorCode::InvalidModel, "tensor '{}' is not defined", name);
  }

  static NameList inputs_from(const NameList& inputs, size_t first) {
    for (size_t i = first; i < inputs.size(); ++i)
      require(inputs[i] != kNoName, "input {} is missing", i);
    return slice(inputs, std::min(first, inputs.size()));
  }

  NameList add_graph(const Graph& graph, const NameList& inputs) {
    scopes_.emplace_back();
    for (size_t i = 0; i < inputs.size(); ++i) scopes_.back()[graph.inputs[i].name] = inputs[i];
    for (const auto& [name, tensor] : graph.constants) scopes_.back()[name] = add_constant(tensor);
    for (const Node& node : graph.nodes) {
      origin_.path.push_back(&node);
      const NameList outputs = in_context(node.describe(), [&] { return add_node(node); });
      origin_.path.pop_back();
      if (origin_.path.empty()) ++origin_.position;
      for (size_t i = 0; i < node.outputs.size(); ++i) scopes_.back()[node.outputs[i]] = outputs[i];
    }
    NameList results;
    for (const TensorInfo& output : graph.outputs) results.push_back(look_up(output.name));
    scopes_.pop_back();
    return results;
  }

  NameList add_node(const Node& node) {
    NameList inputs;
    for (const std::string& name : node.inputs) inputs.push_back(look_up(name));
    if (node.op == "Identity") return inputs_from(inputs, 0);
    if (node.definition && node.definition->body)
      return add_graph(*node.definition->body, inputs_from(inputs, 0));
    const Operator& op = node.definition ? *node.definition->entry : operators().at(node.op);
    if (op.lower) return add_operation(node, op, inputs);
    const NameList outputs = node.op == "If"     ? add_if(node, inputs)
                             : node.op == "Loop" ? add_loop(node, inputs)
                             : node.opset < 9    ? add_batch_of_scans(node, inputs)
                                                 : add_scan(node, inputs_from(inputs, 0));
    require(outputs.size() >= node.outputs.size(), "its subgraph gives too few outputs");
    return outputs;
  }

  NameList add_operation(const Node& node, const Operator& op, NameList inputs) {
    if (op.counting.lower) {
      const NameList counted = add_tensors(op.counting.results);
      statements_->push_back({Statement::Kind::Count, &node, &op, origin_, inputs, counted});
      inputs = concatenate(inputs, counted);
    }
    NameList outputs;
    for (const std::string& name : node.outputs)
      outputs.push_back(name.empty() ? kNoName : add_tensor(name));
    statements_->push_back({Statement::Kind::Node, &node, &op, origin_, inputs, outputs});
    return outputs;
  }

  /// A node of one output that is a part of the graph's node.
  Name add_part(const std::string& name, const Operator& op, const NameList& inputs,
                Attributes attributes = {}) {
    model_.own_nodes.push_back({name, {inputs.size(), "operand"}, {name}, std::move(attributes)});
    return add_operation(model_.own_nodes.back(), op, inputs)[0];
  }

  Name add_part(const std::string& name, const NameList& inputs) {
    return add_part(name, operators().at(name), inputs);
  }

  Body make_body(const std::function<NameList()>& fill) {
    Body body{.number = ++bodies_, .origin = origin_};
    std::vector<Statement>* const outer = std::exchange(statements_, &body.statements);
    body.results = fill();
    statements_ = outer;
    return body;
  }

  NameList add_subgraph(const Node& node, std::string_view attribute, const NameList& inputs) {
    const Graph& graph = node.graph(attribute);
    require(graph.inputs.size() == inputs.size(), "'{}' takes {} inputs, but gets {}", attribute,
            graph.inputs.size(), inputs.size());
    return add_graph(graph, inputs);
  }

  NameList add_if(const Node& node, const NameList& inputs) {
    Statement branch{Statement::Kind::If,
                     &node,
                     nullptr,
                     origin_,
                     inputs_from(inputs, 0),
                     add_tensors(node.outputs.size())};
    for (const char* attribute : {"then_branch", "else_branch"}) {
      branch.bodies.push_back(make_body([&] { return add_subgraph(node, attribute, {}); }));
      NameList& results = branch.bodies.back().results;
      require(results.size() >= node.outputs.size(), "the branch gives too few outputs");
      results.resize(node.outputs.size());
    }
    return statements_->emplace_back(std::move(branch)).outputs;
  }

  /// The one form of a loop. State that no iteration changes stays outside it.
  NameList add_iterations(Name limit, Name starts, const NameList& start,
                          const std::vector<bool>& is_constant,
                          const std::vector<TensorInfo>& collections, const Iteration& iterate) {
    Statement loop{Statement::Kind::Loop, origin_.path.back(), nullptr, origin_, {limit, starts}};
    NameList parameters = add_tensors(kLoopInputs);
    NameList state = start;
    NameList outputs = start;
    for (size_t i = 0; i < start.size(); ++i) {
      if (is_constant[i]) continue;
      loop.inputs.push_back(start[i]);
      parameters.push_back(state[i] = add_tensor("the state of a loop"));
      loop.outputs.push_back(outputs[i] = add_tensor("the result of a loop"));
    }
    const NameList collected = add_tensors(collections.size());
    loop.outputs = concatenate(loop.outputs, collected);
    Body& body = loop.bodies.emplace_back(make_body([&] { return iterate(parameters[0], state); }));
    for (size_t i = start.size(); i-- > 0;) {
      if (is_constant[i]) body.results.erase(body.results.begin() + static_cast<int>(i) + 1);
    }
    body.parameters = parameters;
    body.is_iteration = true;
    body.collections = collections;
    statements_->push_back(std::move(loop));
    return concatenate(outputs, collected);
  }

  /// The body's outputs from position `first` on.
  static std::vector<TensorInfo> collections_from(const Node& node, size_t first) {
    const std::vector<TensorInfo>& declared = node.graph("body").outputs;
    require(declared.size() >= first, "the body gives too few outputs");
    return slice(declared, first);
  }

  static std::vector<bool> find_constant_state(const Node& node, size_t count, size_t first_input,
                                               size_t first_output) {
    const Graph& body = node.graph("body");
    std::vector<bool> is_constant(count);
    for (size_t i = 0; i < count && first_input + i < body.inputs.size(); ++i)
      is_constant[i] = passes_through(body, first_input + i, first_output + i);
    return is_constant;
  }

  /// The body's condition counts even where the node has none, as it does in ONNX Runtime.
  NameList add_loop(const Node& node, NameList inputs) {
    const NameList start = inputs_from(inputs, kLoopInputs);
    inputs.resize(kLoopInputs, kNoName);
    if (inputs[0] == kNoName)
      inputs[0] = add_constant(make_integer_tensor(DataType::I64, {}, {INT64_MAX}));
    const Name holds =
        inputs[1] == kNoName ? yes() : add_part("Expand", {yes(), add_part("Shape", {inputs[1]})});
    const std::vector<TensorInfo> collections = collections_from(node, 1 + start.size());
    return add_iterations(inputs[0], inputs[1] == kNoName ? holds : inputs[1], start,
                          find_constant_state(node, start.size(), kLoopInputs, 1), collections,
                          [&](Name number, const NameList& state) {
                            return add_subgraph(node, "body", concatenate({number, holds}, state));
                          });
  }

  Name add_scan_length(const NameList& scanned, const Shape& axes) {
    return add_part("ScanLength", scan_parts().length, scanned, {{"axes", axes}});
  }

  Name add_scan_slice(Name scanned, Name number, int64_t axis, int64_t backwards) {
    return add_part("ScanSlice", scan_parts().slice, {scanned, number},
                    {{"axis", axis}, {"backwards", backwards}});
  }

  NameList add_scan(const Node& node, const NameList& inputs) {
    const int64_t count = node.integer("num_scan_inputs");
    require(count <= std::ssize(inputs), "it has fewer inputs than 'num_scan_inputs'");
    const size_t states = inputs.size() - count;
    const NameList scanned = slice(inputs, states);
    const auto settings = [&](const char* name, size_t size) {
      Shape list = node.integers(name, Shape{});
      list.resize(size);
      return list;
    };
    const Shape axes = settings("scan_input_axes", count);
    const Shape backwards =
        settings(node.opset < 9 ? "directions" : "scan_input_directions", count);
    const auto iterate = [&](Name number, NameList arguments) {
      for (size_t i = 0; i < scanned.size(); ++i)
        arguments.push_back(add_scan_slice(scanned[i], number, axes[i], backwards[i]));
      return concatenate({yes()}, add_subgraph(node, "body", arguments));
    };
    const std::vector<TensorInfo> collections = collections_from(node, states);
    const Name length = add_scan_length(scanned, axes);
    NameList outputs =
        add_iterations(length, yes(), slice(inputs, 0, states),
                       find_constant_state(node, states, 0, 0), collections, iterate);
    const Shape output_axes = settings("scan_output_axes", collections.size());
    const Shape directions = settings("scan_output_directions", collections.size());
    for (size_t i = 0; i < collections.size(); ++i) {
      if (output_axes[i] == 0 && directions[i] == 0) continue;
      outputs[states + i] = add_part("ScanOutput", scan_parts().output, {outputs[states + i]},
                                     {{"axis", output_axes[i]}, {"backwards", directions[i]}});
    }
    return outputs;
  }

  /// Opset 8 puts a batch axis in front of everything.
  NameList add_batch_of_scans(const Node& node, const NameList& inputs) {
    if (inputs[0] != kNoName) fail(ErrorCode::Unsupported, "'sequence_lens' is not supported");
    const NameList batches = inputs_from(inputs, 1);
    require(!batches.empty(), "input 1 is missing");
    const Name length = add_scan_length(batches, Shape(batches.size()));
    return add_iterations(length, yes(), {}, {}, collections_from(node, 0),
                          [&](Name number, const NameList&) {
                            NameList own;
                            for (const Name x : batches)
                              own.push_back(add_scan_slice(x, number, 0, 0));
                            return concatenate({yes()}, add_scan(node, own));
                          });
  }

  SplitModel model_;
  std::vector<std::unordered_map<std::string_view, Name>> scopes_;
  std::vector<Statement>* statements_ = nullptr;
  Origin origin_;
  int bodies_ = 0;
};

}  // namespace

SplitModel flatten_graph(const Graph& graph) { return Flattener().flatten(graph); }

}  // namespace ocellus
