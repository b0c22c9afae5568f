#include "graph/ops/operator.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/spelling.h"
#include "graph/base/text.h"
#include "graph/model/definition.h"

namespace ocellus {
namespace {

void check_count(size_t count, Arity arity, std::string_view what) {
  if (std::cmp_greater_equal(count, arity.least) && std::cmp_less_equal(count, arity.most)) return;
  std::string expected = std::to_string(arity.least);
  if (arity.most == Arity::kAny) {
    expected += " or more";
  } else if (arity.most != arity.least) {
    expected += fmt::format(" to {}", arity.most);
  }
  fail(ErrorCode::InvalidModel, "it has {} {}, but takes {}", count, what, expected);
}

void check_attribute(const Node& node, const AttributeRule& rule, const Attribute& value) {
  if (!rule.choices.empty()) {
    const std::string choice = node.text(rule.name);
    require(std::ranges::count(rule.choices, choice) != 0,
            "attribute '{}' is '{}', but must be one of: {}", rule.name, choice,
            join(rule.choices));
  }
  const auto* single = std::get_if<int64_t>(&value);
  if (!rule.sole_value.empty()) {
    const std::string given = single != nullptr ? std::to_string(*single) : node.text(rule.name);
    if (given != rule.sole_value) {
      fail(ErrorCode::Unsupported, "attribute '{}' is {}, and only {} is supported", rule.name,
           given, rule.sole_value);
    }
  }
  if (!rule.minimum) return;
  for (const int64_t number : single != nullptr ? Shape{*single} : node.integers(rule.name)) {
    require(number >= *rule.minimum, "attribute '{}' holds {}, but must be at least {}", rule.name,
            number, *rule.minimum);
    require(number <= kMaxIndex, "attribute '{}' holds {}, which is too large", rule.name, number);
  }
}

}  // namespace

AttributeRule required(AttributeRule rule) {
  rule.is_required = true;
  return rule;
}

AttributeRule at_least(const char* name, int64_t minimum) {
  AttributeRule rule(name);
  rule.minimum = minimum;
  return rule;
}

AttributeRule one_of(const char* name, std::vector<std::string_view> choices) {
  AttributeRule rule(name);
  rule.choices = std::move(choices);
  return rule;
}

AttributeRule only(const char* name, std::string_view value) {
  AttributeRule rule(name);
  rule.sole_value = value;
  return rule;
}

Operator sized_by(std::vector<int> positions, Operator op) {
  op.host_inputs = std::move(positions);
  return op;
}

Operator counted_by(Counting counting, Operator op) {
  op.counting = std::move(counting);
  return op;
}

Operator of_shapes(Operator op) {
  op.reads_only_shapes = true;
  return op;
}

Operator drawing(Operator op) {
  op.is_random = true;
  return op;
}

void set_emptiness(Operators& table, Emptiness emptiness,
                   std::initializer_list<const char*> names) {
  for (const char* name : names) table.at(name).emptiness = emptiness;
}

const Operators& operators() {
  // Never destroyed, so that a Session in a static can still use it at exit.
  static const Operators& all = *[] {
    auto* table = new Operators;
    for (const auto add : {add_activations,
                           add_arithmetic,
                           add_attention,
                           add_contributed,
                           add_control_flow,
                           add_convolutions,
                           add_crop_resize,
                           add_detection,
                           add_einsum,
                           add_gathers,
                           add_generators,
                           add_group_query_attention,
                           add_integer_products,
                           add_linear_attention,
                           add_losses,
                           add_matrix_products,
                           add_movement,
                           add_normalisations,
                           add_packed_weights,
                           add_pooling,
                           add_pyramid,
                           add_quantisation,
                           add_random,
                           add_recurrent,
                           add_reductions,
                           add_reshapes,
                           add_resize,
                           add_resize_nearest,
                           add_sampling,
                           add_scatters,
                           add_selections,
                           add_signal,
                           add_boxes,
                           add_select_boxes,
                           add_state,
                           add_tflite_forms,
                           add_merge_tiles,
                           add_transposed_convolution,
                           add_warp_affine,
                           add_yuv,
                           add_exact_forms,
                           add_quantised_types,
                           add_fits,
                           add_rows}) {
      add(*table);
    }
    return table;
  }();
  return all;
}

const Operator& checked_operator(const Node& node) {
  const auto found = operators().find(node.op);
  if (!node.definition && found == operators().end())
    fail(ErrorCode::Unsupported, "the operator is not supported");
  const Operator& definition = node.definition ? *node.definition->entry : found->second;
  check_count(node.inputs.size(), definition.inputs, "inputs");
  check_count(node.outputs.size(), definition.outputs, "outputs");
  if (node.definition) return definition;  // Its attributes were checked when it was defined.
  for (const auto& [name, value] : node.attributes) {
    const auto rule = std::ranges::find(definition.attributes, name, &AttributeRule::name);
    if (rule == definition.attributes.end()) {
      std::vector<std::string_view> names;
      for (const AttributeRule& known : definition.attributes) names.push_back(known.name);
      fail(ErrorCode::Unsupported, "unknown attribute '{}'; it takes {}{}", name,
           names.empty() ? "none" : join(names), suggestion(name, names));
    }
    check_attribute(node, *rule, value);
  }
  for (const AttributeRule& rule : definition.attributes) {
    require(!rule.is_required || node.has(rule.name), "attribute '{}' is missing", rule.name);
  }
  return definition;
}

}  // namespace ocellus
