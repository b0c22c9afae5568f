#include "backends/opencl/emit/fast_math.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "backends/opencl/emit/syntax.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// An error in the last place could move its result by a whole number.
bool rounds_a_float(const Expr& node) {
  const bool makes_integer = node->op == Op::Floor || node->op == Op::Ceil ||
                             node->op == Op::Rint || node->op == Op::Rem ||
                             node->op == Op::ToIndex ||
                             (node->op == Op::Cast && !is_float(node->type));
  return makes_integer && is_float(node.operand(0)->type);
}

/// 1 + exp(x), as in a sigmoid.
bool is_at_least_one(const Expr& x) {
  const auto is_one = [](const Expr& term) { return term->op == Op::Literal && term->real == 1; };
  return x->op == Op::Add && std::ranges::any_of(x->operands, is_one) &&
         std::ranges::any_of(x->operands, [](const Expr& term) { return term->op == Op::Exp; });
}

}  // namespace

bool allows_fast_math(const Work& work) {
  const Primitive& primitive = work.primitive;
  const TensorSlot& output = work.program.tensors[primitive.output];
  const bool stores_halves = output.type == DataType::F16 && output.role == Role::Intermediate;
  return work.target.device.ptx.has_tensor_cores && (stores_halves || primitive.takes_halves()) &&
         std::ranges::none_of(nodes_of(primitive.expressions()), rounds_a_float);
}

bool must_correct_quotients(const Work& work) {
  if (work.target.device.floats.divides_exactly) return false;
  return std::ranges::any_of(work.program.primitives, [&](const Primitive& other) {
    return (other.output == work.primitive.output ||
            std::ranges::count(other.reads(), work.primitive.output) > 0) &&
           std::ranges::any_of(nodes_of(other.expressions()), rounds_a_float);
  });
}

std::optional<std::string> spell_fast_math(const ExprNode& node,
                                           const std::vector<std::string>& operands,
                                           int64_t width) {
  if (node.type != DataType::F32) return std::nullopt;
  const auto call = [&](std::string_view name, const std::string& arguments) {
    return fmt::format("fast_math_{}({})", vector_of(name, width), arguments);
  };
  if (node.op == Op::Exp) return call("exp", operands[0]);
  if (node.op == Op::Erf) return call("erf", operands[0]);
  if (node.op == Op::Tanh) return call("tanh", operands[0]);
  if (node.op != Op::Div) return std::nullopt;
  const Expr& divisor = node.operands[1];
  if (divisor->op == Op::Literal && std::isnormal(static_cast<float>(1 / divisor->real)))
    return fmt::format("{} * {}", operands[0], spell_literal(*like(divisor, 1 / divisor->real)));
  if (is_at_least_one(divisor))
    return fmt::format("{} * {}", operands[0], call("reciprocal", operands[1]));
  return call("divide", operands[0] + ", " + operands[1]);
}

}  // namespace ocellus::opencl
