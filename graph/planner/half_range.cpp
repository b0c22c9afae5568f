#include "graph/planner/half_range.h"

#include <algorithm>
#include <cmath>

namespace ocellus {
namespace {

constexpr double kLargestHalf = 65504;
/// If no weight reaches this, most are subnormal as halves, and would lose their digits.
constexpr double kLeastLargestWeight = 1e-3;

/// A bound on constants that are scaled, added or dequantised. Infinite for any other expression.
double largest_magnitude(const Program& program, const Expr& x) {
  if (x->op == Op::Literal) return std::fabs(x->real);
  if (x->op == Op::Mul && !x->is_index)
    return largest_magnitude(program, x.operand(0)) * largest_magnitude(program, x.operand(1));
  if ((x->op == Op::Add || x->op == Op::Sub) && !x->is_index)
    return largest_magnitude(program, x.operand(0)) + largest_magnitude(program, x.operand(1));
  if (x->op == Op::Cast && is_byte(x.operand(0)->type)) return 255;
  if (x->op == Op::RoundHalf) return largest_magnitude(program, x.operand(0));
  if (x->op == Op::Select)
    return std::max(largest_magnitude(program, x.operand(1)),
                    largest_magnitude(program, x.operand(2)));
  if (x->op != Op::Load) return HUGE_VAL;
  const Tensor& data = program.tensors[x->id].data.value();
  double largest = 0;
  if (data.type() == DataType::F16) {
    for (const Half each : data.values<Half>())
      largest = std::max<double>(largest, std::fabs(to_float(each)));
    return largest;
  }
  if (data.type() != DataType::F32) return HUGE_VAL;
  for (const float each : data.values<float>())
    largest = std::max<double>(largest, std::fabs(each));
  return largest;
}

}  // namespace

bool survives_as_halves(const Program& program, const Expr& weights) {
  const double largest = largest_magnitude(program, weights);
  return largest <= kLargestHalf && largest >= kLeastLargestWeight;
}

}  // namespace ocellus
