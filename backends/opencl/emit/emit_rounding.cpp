// A quantisation, rint(min(high, max(low, x))) + zero, in fewer instructions.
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

/// The parts of a float that fits_exactly.
struct Rounding {
  Expr clamped;
  int64_t zero = 0;

  explicit Rounding(const Expr& rounded)
      : clamped((rounded->op == Op::Add ? rounded.operand(0) : rounded).operand(0)),
        zero(rounded->op == Op::Add ? static_cast<int64_t>(rounded.operand(1)->real) : 0) {}
  int64_t low() const { return static_cast<int64_t>(clamped.operand(1).operand(0)->real); }
  const Expr& real() const { return clamped.operand(1).operand(1); }
};

/// Words of i8s become those of u8s that are 128 more, and the other way round.
std::string_view flip_signs(DataType type) { return type == DataType::I8 ? " ^ 0x80808080u" : ""; }

}  // namespace

std::optional<Expr> find_saturated(const Expr& value) {
  if (value->op != Op::Cast || !is_byte(value->type) ||
      !fits_exactly(value.operand(0), value->type))
    return std::nullopt;
  const Range range = whole_range(value.operand(0)).value();
  return range.high - range.low == 255 ? std::optional(Rounding(value.operand(0)).real())
                                       : std::nullopt;
}

std::string Emitter::spell_constant(const Expr& literal) {
  const bool is_real = literal->type == DataType::F32;
  if (!passes_scales_ || literal->is_index || !(is_real || literal->type == DataType::I32) ||
      (is_real ? literal->real == 0 : literal->integer == 0))
    return spell_literal(*literal);
  const int64_t bits =
      is_real ? std::bit_cast<std::int32_t>(static_cast<float>(literal->real)) : literal->integer;
  return fmt::format("as_{}((int){})", register_type(*literal, 1), tensors_.add_size(index(bits)));
}

std::string Emitter::round_to_integer(const Expr& rounded) {
  const Rounding rounding(rounded);
  // The sum has the integer in its low bits.
  return fmt::format("as_{}({} + 0x1.8p23f) - {}", vector_of("int", width_of(rounded)),
                     value(rounding.clamped),
                     value(number(DataType::I32, static_cast<double>(0x4B400000 - rounding.zero))));
}

std::string Emitter::value_above_lowest(const Expr& quantised) {
  needs_.add_helper("helpers/bytes.cl");
  const Rounding rounding(quantised.operand(0));
  const std::string real = value(rounding.real());
  // A tie goes to the even value before the shift. Any number too large for this saturates anyway.
  return rounding.low() == 0
             ? real
             : fmt::format("({} + 0x1.8p23f) - {}.0f", real, 0xC00000 + rounding.low());
}

std::string Emitter::to_words(const Expr& bytes) {
  const int64_t lanes = blocks_.back().lanes;
  if (!find_saturated(bytes) || width_of(bytes) != lanes)
    return fmt::format("to_bytes{}({})", lanes, vector(bytes));
  return fmt::format("round_to_bytes{}({}){}", lanes, value_above_lowest(bytes),
                     flip_signs(bytes->type));
}

/// Nothing unless `expr` is loaded bytes as f32, perhaps less a zero point.
std::optional<std::string> Emitter::load_centred_bytes(const Expr& expr) {
  const bool has_zero = expr->op == Op::Sub && expr.operand(1)->op == Op::Literal;
  const double zero = has_zero ? expr.operand(1)->real : 0;
  const Expr& converted = has_zero ? expr.operand(0) : expr;
  if (expr->type != DataType::F32 || converted->op != Op::Cast || zero != std::rint(zero) ||
      std::fabs(zero) > 255)
    return std::nullopt;
  const Expr& bytes = converted.operand(0);
  if (bytes->op != Op::Load || !is_byte(bytes->type)) return std::nullopt;
  const auto strided = split_stride(bytes.operand(0), kLane);
  if (!strided || !strided->stride.is(1)) return std::nullopt;
  const Access from = access(bytes->id, bytes.operand(0));
  if (!moves_words(from)) return std::nullopt;
  return fmt::format("raise_bytes{}(*(__global const {}*)(t{} + ({})){}) - {}.0f", from.lanes,
                     vector_of("uint", from.lanes / 4), from.tensor, from.offsets[0],
                     flip_signs(from.type),
                     0x800000 + static_cast<int64_t>(zero) - lowest(from.type)->integer);
}

std::optional<std::string> Emitter::compute_rounding(const Expr& expr) {
  // A driver's rint may take twenty instructions. A small number is rounded by one addition.
  if (expr->op == Op::Rint && fits_exactly(expr, DataType::I16))
    return fmt::format("({} + 0x1.8p23f) - 0x1.8p23f", value(expr.operand(0)));
  if (has_ptx_ && find_saturated(expr)) {
    return fmt::format("{}({}) + {}", vector_of("round_to_byte", width_of(expr)),
                       value_above_lowest(expr), lowest(expr->type)->integer);
  }
  if (expr->op == Op::Cast && fits_exactly(expr.operand(0), expr->type))
    return round_to_integer(expr.operand(0));
  // Elsewhere a comparison is the quicker.
  if (has_ptx_ && is_plain_limit(expr))
    return fmt::format("{}({}, {})", expr->op == Op::Max ? "fmax" : "fmin", value(expr.operand(1)),
                       value(expr.operand(0)));
  return has_ptx_ ? load_centred_bytes(expr) : std::nullopt;
}

}  // namespace ocellus::opencl
