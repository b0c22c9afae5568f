// The steps of a quantisation, rint(min(high, max(low, x))) + zero, in fewer instructions.
#include <bit>
#include <cmath>

#include "backends/opencl/emit/emitter.h"

namespace ocellus::opencl {
namespace {

/// Whether fmin or fmax gives the same. They too give the limit for a NaN, and put 0 above -0.
bool is_plain_limit(const Expr& expr) {
  if (expr->type != DataType::F32 || (expr->op != Op::Min && expr->op != Op::Max)) return false;
  const Expr& limit = expr.operand(0);
  return limit->op == Op::Literal && !std::isnan(limit->real) &&
         (limit->real != 0 || std::signbit(limit->real) == (expr->op == Op::Min));
}

}  // namespace

std::string Emitter::spell_constant(const Expr& literal) {
  const bool is_real = literal->type == DataType::F32;
  if (!passes_scales_ || literal->is_index || !(is_real || literal->type == DataType::I32) ||
      (is_real ? literal->real == 0 : literal->integer == 0))
    return spell_literal(*literal);
  const int64_t bits =
      is_real ? std::bit_cast<std::int32_t>(static_cast<float>(literal->real)) : literal->integer;
  return fmt::format("as_{}((int){})", register_type(*literal, 1), tensors_.add_size(index(bits)));
}

std::string Emitter::round_to_integer(const Expr& steps) {
  const int64_t width = width_of(steps);
  const bool is_shifted = steps->op == Op::Add;
  const int64_t zero = is_shifted ? static_cast<int64_t>(steps.operand(1)->real) : 0;
  const Expr& clamped = (is_shifted ? steps.operand(0) : steps).operand(0);
  const Expr& raised = clamped.operand(1);
  if (has_ptx_ && clamped.operand(0)->real == 255 && raised.operand(0)->real == 0) {
    needs_.add_helper("emit/bytes.cl");
    return fmt::format("{}({}) + {}", vector_of("round_to_byte", width), value(raised.operand(1)),
                       zero);
  }
  // The sum has the integer in its low bits.
  return fmt::format("as_{}({} + 0x1.8p23f) - {}", vector_of("int", width), value(clamped),
                     value(number(DataType::I32, static_cast<double>(0x4B400000 - zero))));
}

std::optional<std::string> Emitter::compute_step(const Expr& expr) {
  // A driver's rint may take twenty instructions. A small number is rounded by one addition.
  if (expr->op == Op::Rint && fits_exactly(expr, DataType::I16))
    return fmt::format("({} + 0x1.8p23f) - 0x1.8p23f", value(expr.operand(0)));
  if (expr->op == Op::Cast && fits_exactly(expr.operand(0), expr->type))
    return round_to_integer(expr.operand(0));
  // Elsewhere a comparison is the quicker.
  if (has_ptx_ && is_plain_limit(expr))
    return fmt::format("{}({}, {})", expr->op == Op::Max ? "fmax" : "fmin", value(expr.operand(1)),
                       value(expr.operand(0)));
  return std::nullopt;
}

}  // namespace ocellus::opencl
