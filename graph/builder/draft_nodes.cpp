// How a program's node, or model, is checked and gets into a draft.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/spelling.h"
#include "graph/base/text.h"
#include "graph/builder/check.h"
#include "graph/builder/draft.h"
#include "graph/builder/inline_graph.h"
#include "graph/builder/plain_numbers.h"
#include "graph/builder/statistics.h"
#include "graph/lower/validate.h"

namespace ocellus {
namespace {

/// Longer shape arithmetic counts as data, so that the time for a check has a bound.
constexpr size_t kMostRecipeNodes = 200;
constexpr size_t kMostResults = 10'000;

/// Unlike checked_operator, this needs none of the node's inputs and outputs.
const Operator& operator_of(const Node& node) {
  if (node.definition) return *node.definition->entry;
  require(node.op != "If" && node.op != "Loop" && node.op != "Scan",
          "a body is made by if_else() or loop()");
  require(node.op != "Model", "another model is added by call()");
  if (const auto found = operators().find(node.op); found != operators().end())
    return found->second;
  std::vector<std::string_view> names;
  for (const auto& [name, op] : operators()) names.push_back(name);
  fail(ErrorCode::Unsupported, "unknown operator '{}'{}", node.op, suggestion(node.op, names));
}

/// Like in_context, but the text is only made for an error. It replaces the lowering's name for a
/// node, which the caller has not seen.
template <class Describe, class Action>
auto in_call(const Describe& describe, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    std::string_view message = error.what();
    if (const size_t end = message.find("): ");
        message.starts_with("node '") && end != message.npos)
      message.remove_prefix(end + 3);
    throw Error(error.code(), describe() + ": " + std::string(message));
  }
}

}  // namespace

std::string GraphDraft::describe_call(const Node& node, const DraftOperands& operands) const {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> parts;
  for (const auto& [name, elements, is_plain] : operands) {
    if (parts.size() == kMostShown) {
      parts.emplace_back("...");
      break;
    }
    if (elements && is_plain && elements->size() <= kMaxRank && elements->shape().size() <= 1) {
      const std::string numbers = fmt::format("{}", fmt::join(to_doubles(*elements), ", "));
      parts.push_back(elements->shape().empty() ? numbers : "[" + numbers + "]");
    } else if (elements) {
      parts.push_back(is_plain ? "numbers " + to_string(elements->shape())
                               : to_string(facts_of(*elements)));
    } else {
      parts.push_back(entries_.contains(name) ? to_string(facts(name)) : "nothing");
    }
  }
  return fmt::format("{}{}({})", node.name.empty() ? "" : "node '" + node.name + "': ", node.op,
                     join(parts));
}

std::string GraphDraft::place(const DraftOperand& operand) {
  if (const std::optional<Tensor>& elements = operand.elements) {
    return add_constant(operand.is_plain ? convert_exactly(*elements, natural_type(*elements))
                                         : *elements);
  }
  if (!operand.name.empty()) check_is_in_scope(operand.name);
  return operand.name;
}

void GraphDraft::place_operands(Node& node, const Operator& op, const DraftOperands& operands) {
  std::vector<std::optional<Facts>> typed;
  for (const DraftOperand& operand : operands) {
    const std::string& name = node.inputs.emplace_back(operand.is_plain ? "" : place(operand));
    typed.push_back(name.empty() ? std::nullopt : std::optional(facts(name)));
  }
  const bool has_real = std::ranges::any_of(operands, [](const DraftOperand& each) {
    return each.is_plain && natural_type(*each.elements) == DataType::F32;
  });
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].is_plain) continue;
    const Tensor& numbers = *operands[i].elements;
    node.inputs[i] = add_constant(
        convert_exactly(numbers, type_in_place(numbers, node, op, i, typed, has_real)));
  }
}

void GraphDraft::name_results(Node& node, size_t count) {
  require(count >= 1 && count <= kMostResults, "it cannot have {} outputs", count);
  const std::string first = node.name.empty() ? editor_.fresh_name(node.op) : node.name;
  for (size_t i = 0; i < count; ++i)
    check_is_free(node.outputs.emplace_back(i == 0 ? first : fmt::format("{}:{}", first, i)));
}

Names GraphDraft::commit(Node node, const std::vector<Facts>& results,
                         std::optional<size_t> recipe_nodes) {
  check_node_count(editor_.graph.nodes.size() + 1);
  const size_t step = begin_step(node.needed_names(), open_scopes_.back());
  for (size_t i = 0; i < results.size(); ++i) {
    entries_[node.outputs[i]] = {.facts = results[i],
                                 .step = step,
                                 .scope = open_scopes_.back(),
                                 .node = editor_.graph.nodes.size(),
                                 .recipe_nodes = recipe_nodes,
                                 .is_made_up = node.name.empty()};
  }
  node.opset = opset_;
  editor_.add_node(std::move(node));
  return editor_.graph.nodes.back().outputs;
}

std::optional<size_t> GraphDraft::count_recipe_nodes(const Node& node, const Operator& op) const {
  if (op.is_random) return std::nullopt;
  size_t count = 1;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const Entry& input = entry(node.inputs[i]);
    if (!input.facts.type || !input.facts.shape) return std::nullopt;
    if (!input.recipe_nodes && !op.reads_only_shapes && op.shape_input != i) return std::nullopt;
    count += input.recipe_nodes.value_or(0);
  }
  return count <= kMostRecipeNodes ? std::optional(count) : std::nullopt;
}

std::vector<Facts> GraphDraft::check(const Node& node, const Operator& op) const {
  std::vector<Facts> unknown(node.outputs.size());
  if (node.op == "Cast") unknown[0].type = from_onnx_type(node.integer("to"));
  // The node, after the shape arithmetic that it needs. All else that they read is an input.
  std::set<size_t> recipes;
  Names pending;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (decides_shape(node, op, i) || op.counting.lower) pending.push_back(node.inputs[i]);
  }
  while (!pending.empty()) {
    const std::string name = pending.back();
    pending.pop_back();
    if (name.empty() || !entry(name).recipe_nodes || !entry(name).node) continue;
    if (recipes.insert(*entry(name).node).second)
      std::ranges::copy(producer_of(name)->inputs, std::back_inserter(pending));
  }
  Graph alone;
  for (const size_t position : recipes) alone.nodes.push_back(editor_.graph.nodes[position]);
  alone.nodes.push_back(node);
  std::set<std::string> defined = {""};
  for (const Node& each : alone.nodes) {
    for (const std::string& name : each.inputs) {
      if (!defined.insert(name).second) continue;
      if (!facts(name).type) return unknown;
      if (const Tensor* constant = constant_called(name)) {
        alone.constants.push_back({name, *constant});
      } else {
        alone.inputs.push_back({name, *facts(name).type, facts(name).shape});
      }
    }
    defined.insert(each.outputs.begin(), each.outputs.end());
  }
  for (const std::string& name : node.outputs) alone.outputs.push_back({name});
  return check_and_infer(alone);
}

Names GraphDraft::add_node(Node node, const DraftOperands& operands,
                           std::optional<size_t> outputs) {
  if (const auto given = definers_.find(node.op); given != definers_.end())
    in_call([&] { return describe_call(node, operands); }, [&] { given->second.define(node); });
  const Operator& op = operator_of(node);
  if (node.definition && !outputs) outputs = op.outputs.most;
  return in_call([&] { return describe_call(node, operands); },
                 [&] {
                   node.opset = opset_;
                   number_type_attributes(node);
                   place_operands(node, op, operands);
                   name_results(node, outputs.value_or(std::max(op.outputs.least, 1)));
                   checked_operator(node);
                   const std::vector<Facts> results = check(node, op);
                   check_statistics(*this, node);
                   return commit(node, results, count_recipe_nodes(node, op));
                 });
}

Names GraphDraft::add_model(const Graph& part, const DraftOperands& operands,
                            const std::string& name) {
  Node call{.op = "Model", .name = name};
  const auto add = [&] {
    std::vector<Facts> given;
    for (const DraftOperand& operand : operands) {
      const size_t i = given.size();
      const bool adapts = operand.is_plain && i < part.inputs.size();
      call.inputs.push_back(
          adapts ? add_constant(convert_exactly(*operand.elements, part.inputs[i].type))
                 : place(operand));
      require(!call.inputs[i].empty(), "input {} is missing", i);
      given.push_back(facts(call.inputs[i]));
    }
    name_results(call, part.outputs.size());
    const std::vector<Facts> results = check_call(part, call, given);
    Graph added{.inputs = inputs()};
    inline_graph(added, part, call);
    Names names;
    for (const Constant& constant : added.constants) names.push_back(constant.name);
    for (const Node& node : added.nodes) std::ranges::copy(node.outputs, std::back_inserter(names));
    std::erase(names, "");
    for (const std::string& inner : names) check_is_free(inner);
    check_node_count(editor_.graph.nodes.size() + added.nodes.size());

    const size_t step = begin_step(call.inputs, open_scopes_.back());
    editor_.graph.inputs = added.inputs;
    for (const auto& [inner, tensor] : added.constants) editor_.constant(tensor, inner);
    for (Node& node : added.nodes) editor_.add_node(std::move(node));
    for (const std::string& inner : names) entries_[inner] = {.scope = open_scopes_.back()};
    for (size_t i = 0; i < results.size(); ++i) {
      entries_[call.outputs[i]] = {.facts = results[i],
                                   .step = step,
                                   .scope = open_scopes_.back(),
                                   .is_made_up = name.empty()};
    }
    return call.outputs;
  };
  return in_call([&] { return describe_call(call, operands); }, add);
}

}  // namespace ocellus
