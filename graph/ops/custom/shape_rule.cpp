#include "graph/ops/custom/shape_rule.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/tensors.h"

namespace ocellus {
namespace {

/// It bounds the depth of the parser's recursion.
constexpr size_t kLongestRule = 1000;

template <class... Args>
void require_of_rule(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::InvalidInput, format, std::forward<Args>(args)...);
}

class RuleParser {
 public:
  explicit RuleParser(std::string_view text) : rest_(text) {
    require_of_rule(text.size() <= kLongestRule, "it passes the limit of {} characters",
                    kLongestRule);
  }

  TensorRule tensor() && {
    TensorRule rule{.text = std::string(rest_), .name = word()};
    expect(!rule.name.empty(), "a name");
    rule.is_optional = take("?");
    if (take(":")) {
      rule.type = word();
      require_of_rule(rule.type.empty() || parse_data_type(rule.type) ||
                          (rule.type[0] >= 'A' && rule.type[0] <= 'Z'),
                      "'{}' is no element type, such as f32 or u8, and no variable, such as T",
                      rule.type);
      if (take("[")) read_shape(rule);
    }
    expect_end();
    return rule;
  }

  SizeRule size() && {
    SizeRule rule = sum();
    expect_end();
    return rule;
  }

 private:
  void expect(bool holds, std::string_view what) const {
    require_of_rule(holds, "expected {} at {}", what,
                    rest_.empty() ? "its end" : fmt::format("'{}'", rest_));
  }

  void expect_end() { expect(take("") && rest_.empty(), "its end"); }
  void expect_sign(std::string_view sign) { expect(take(sign), fmt::format("'{}'", sign)); }

  /// It skips white space in any case.
  bool take(std::string_view sign) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  /// A name as C has them, or nothing.
  std::string word() {
    take("");
    std::string text;
    for (const char c : rest_) {
      const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
      if (!is_letter && (text.empty() || c < '0' || c > '9')) break;
      text += c;
    }
    rest_.remove_prefix(text.size());
    return text;
  }

  void read_shape(TensorRule& rule) {
    std::vector<SizeRule>& shape = rule.shape.emplace();
    if (take("]")) return;
    do {
      if (!rule.rest && take("...")) {
        rule.rest = shape.size();
      } else {
        shape.push_back(sum());
      }
    } while (take(","));
    expect_sign("]");
  }

  static SizeRule combine(Op op, SizeRule a, SizeRule b) {
    return {.op = op, .operands = {std::move(a), std::move(b)}};
  }

  SizeRule sum() {
    SizeRule total = product();
    while (true) {
      const Op op = take("+") ? Op::Add : take("-") ? Op::Sub : Op::Literal;
      if (op == Op::Literal) return total;
      total = combine(op, std::move(total), product());
    }
  }

  SizeRule product() {
    SizeRule total = factor();
    while (true) {
      const Op op = take("*")                 ? Op::Mul
                    : take("//") || take("/") ? Op::Div
                    : take("%")               ? Op::Rem
                                              : Op::Literal;
      if (op == Op::Literal) return total;
      total = combine(op, std::move(total), factor());
    }
  }

  SizeRule sum_before(std::string_view sign) {
    SizeRule inner = sum();
    expect_sign(sign);
    return inner;
  }

  SizeRule factor() {
    if (take("-")) return combine(Op::Sub, {}, factor());
    if (take("(")) return sum_before(")");
    const std::string name = word();
    if ((name == "min" || name == "max") && take("(")) {
      SizeRule first = sum_before(",");
      return combine(name == "min" ? Op::Min : Op::Max, std::move(first), sum_before(")"));
    }
    if (!name.empty())
      return take("[") ? SizeRule{Op::Load, 0, name, {sum_before("]")}}
                       : SizeRule{Op::Variable, 0, name};
    std::int32_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    expect(error == std::errc(), "a name, or a whole number below 2^31,");
    rest_.remove_prefix(end - rest_.data());
    return {.number = number};
  }

  std::string_view rest_;
};

/// The names that a rule may use.
class RuleNames {
 public:
  RuleNames(const CustomOperator& custom, ShapeRule& rule) : rule_(rule) {
    std::vector<std::string> attributes = custom.required_attributes;
    for (const auto& [name, value] : custom.attributes) attributes.push_back(name);
    for (const std::string& name : attributes) define(name, {&numbers_, &lists_});
    for (const TensorRule& input : rule.inputs) {
      define(input.name, {&lists_});
      define(input.name + "_shape", {&lists_});
      for (const char* suffix : {"_size", "_rank"}) define(input.name + suffix, {&numbers_});
    }
    for (const TensorRule& output : rule.outputs) define(output.name, {});
    for (const TensorRule& input : rule.inputs) {
      for (const SizeRule& size : input.shape.value_or(std::vector<SizeRule>())) {
        if (size.op != Op::Variable || numbers_.contains(size.name)) continue;
        define(size.name, {&numbers_});
        rule.sizes.push_back(size.name);
      }
    }
  }

  void check(const SizeRule& size) {
    require_of_rule(size.op != Op::Variable || numbers_.contains(size.name),
                    "'{}' is no size of an input, and no attribute", size.name);
    require_of_rule(size.op != Op::Load || lists_.contains(size.name),
                    "'{}' is no input, no input's shape, and no attribute", size.name);
    const auto input = std::ranges::find(rule_.inputs, size.name, &TensorRule::name);
    if (input != rule_.inputs.end())
      rule_.host_inputs.push_back(static_cast<int>(input - rule_.inputs.begin()));
    for (const SizeRule& operand : size.operands) check(operand);
  }

 private:
  void define(const std::string& name, std::initializer_list<std::set<std::string>*> kinds) {
    require_of_rule(all_.insert(name).second, "the name '{}' has two meanings", name);
    for (std::set<std::string>* kind : kinds) kind->insert(name);
  }

  ShapeRule& rule_;
  std::set<std::string> all_;
  std::set<std::string> numbers_;
  std::set<std::string> lists_;
};

void check_output_rule(const TensorRule& output, const std::vector<TensorRule>& inputs) {
  require_of_rule(!output.is_optional, "only an input can be optional");
  require_of_rule(
      (output.shape && !output.type.empty()) || (!inputs.empty() && !inputs[0].is_optional),
      "it needs a type and a shape, as there may be no first input to take them from");
  require_of_rule(output.type.empty() || parse_data_type(output.type) ||
                      std::ranges::count(inputs, output.type, &TensorRule::type) > 0,
                  "no input has the type '{}'", output.type);
  require_of_rule(
      !output.rest || std::ranges::any_of(
                          inputs, [](const TensorRule& input) { return input.rest.has_value(); }),
      "no input has '...'");
}

template <class Action>
auto in_rule(std::string_view kind, const std::string& text, const Action& action) {
  return in_context(fmt::format("{} '{}'", kind, text.substr(0, 100)), action);
}

}  // namespace

ShapeRule read_shape_rule(const CustomOperator& custom) {
  require_of_rule(!custom.outputs.empty(), "it has no outputs");
  ShapeRule rule;
  for (const std::string& text : custom.inputs)
    rule.inputs.push_back(in_rule("input", text, [&] { return RuleParser(text).tensor(); }));
  for (const std::string& text : custom.outputs) {
    in_rule("output", text, [&] {
      check_output_rule(rule.outputs.emplace_back(RuleParser(text).tensor()), rule.inputs);
    });
  }
  RuleNames names(custom, rule);
  for (const std::vector<TensorRule>* side : {&rule.inputs, &rule.outputs}) {
    for (const TensorRule& tensor : *side) {
      for (const SizeRule& size : tensor.shape.value_or(std::vector<SizeRule>()))
        in_rule(side == &rule.inputs ? "input" : "output", tensor.text, [&] { names.check(size); });
    }
  }
  if (!custom.items.empty())
    in_rule("items", custom.items,
            [&] { names.check(rule.items.emplace(RuleParser(custom.items).size())); });
  return rule;
}

}  // namespace ocellus
