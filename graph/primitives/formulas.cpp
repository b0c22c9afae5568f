#include "graph/primitives/formulas.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/text.h"

namespace ocellus {
namespace {

/// For a log: "(image[2] + 1) / 2 == 160". What lies too deep, or is no plain arithmetic, is left
/// out.
std::string spell_size(const Expr& value, int depth = 0) {
  const ExprNode& node = *value;
  if (node.op == Op::Literal)
    return is_float(node.type) ? fmt::format("{}", node.real) : std::to_string(node.integer);
  if (node.op == Op::Size) {
    const Expr& definition = node.sizes->definition(node.id);
    return definition ? spell_size(definition, depth) : node.sizes->argument_name(node.id);
  }
  if (node.op == Op::Cast || node.op == Op::ToIndex) return spell_size(value.operand(0), depth);
  if (depth > 5) return "...";
  std::vector<std::string> parts;
  for (const Expr& operand : node.operands) parts.push_back(spell_size(operand, depth + 1));
  if (node.op == Op::Not) return "not " + parts[0];
  if (node.op == Op::Min || node.op == Op::Max)
    return fmt::format("{}({})", node.op == Op::Min ? "min" : "max", join(parts));
  for (size_t i = 0; i < node.coefficients.size(); ++i) {
    if (node.coefficients[i] != 1)
      parts[i] = fmt::format("{} * {}", node.coefficients[i], parts[i]);
  }
  if (node.integer != 0) parts.push_back(std::to_string(node.integer));
  static constexpr std::pair<Op, const char*> kSigns[] = {
      {Op::Sum, " + "},      {Op::Add, " + "}, {Op::Sub, " - "},  {Op::Mul, " * "},
      {Op::FloorDiv, " / "}, {Op::Div, " / "}, {Op::Mod, " % "},  {Op::Rem, " % "},
      {Op::And, " and "},    {Op::Or, " or "}, {Op::Less, " < "}, {Op::LessEqual, " <= "},
      {Op::Equal, " == "}};
  const auto* sign = std::ranges::find(kSigns, node.op, &std::pair<Op, const char*>::first);
  if (sign == std::end(kSigns)) return fmt::format("f({})", join(parts));
  return depth == 0 ? join(parts, sign->second) : "(" + join(parts, sign->second) + ")";
}

}  // namespace

std::vector<Scalar> Formulas::evaluate(const std::vector<int64_t>& arguments) const {
  std::vector<Scalar> values(steps.size());
  std::vector<const Scalar*> operands;
  for (size_t i = 0; i < steps.size(); ++i) {
    const ExprNode& node = *steps[i].operation;
    operands.clear();
    for (const Formula operand : steps[i].operands) operands.push_back(&values[operand]);
    if (node.op == Op::Size) {
      values[i].integer = arguments.at(node.id);
    } else {
      compute_size(node, operands, {&values[i], 1});
    }
  }
  return values;
}

const Formulas::Guard* Formulas::find_failure(const std::vector<Scalar>& values) const {
  const auto found = std::ranges::find_if(
      guards, [&](const Guard& guard) { return values[guard.condition].integer == 0; });
  return found != guards.end() ? &*found : nullptr;
}

Formula FormulaWriter::add(const Expr& value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (value->op == Op::Size && value->sizes->definition(value->id)) {
    const Formula defined = add(value->sizes->definition(value->id));
    return known_[value] = defined;
  }
  ExprNode node = *value;
  node.sizes = nullptr;
  std::vector<Formula> operands;
  for (Expr& operand : node.operands) {
    operands.push_back(add(operand));
    operand = literal(operand->type, {});
  }
  formulas_.steps.push_back({Expr(std::move(node)), std::move(operands)});
  return known_[value] = static_cast<Formula>(formulas_.steps.size() - 1);
}

std::vector<Formula> FormulaWriter::add(const Extents& extents) {
  std::vector<Formula> all;
  for (const Extent& extent : extents) all.push_back(add(extent));
  return all;
}

void FormulaWriter::add_guards(const Sizes& sizes) {
  for (const Sizes::Guard& guard : sizes.guards())
    formulas_.guards.push_back({add(guard.condition), fmt::format("{} needs {}", guard.origin,
                                                                  spell_size(guard.condition))});
}

}  // namespace ocellus
