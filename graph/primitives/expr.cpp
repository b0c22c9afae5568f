#include "graph/primitives/expr.h"

#include <bit>
#include <cmath>
#include <limits>

#include "graph/base/fail.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/scalar_math.h"

namespace ocellus {
namespace {

Hash hash_of(const ExprNode& node) {
  std::vector<int64_t> words = {
      static_cast<int64_t>(node.op),
      static_cast<int64_t>(node.type),
      node.is_index ? 1 : 0,
      node.id,
      node.integer,
      std::bit_cast<int64_t>(node.real),
      static_cast<int64_t>(node.fold),
  };
  // What is known of the range may grow as guards are added, and must not tell equal nodes apart.
  if (node.sizes == nullptr || node.op == Op::ToIndex)
    words.insert(words.end(), {node.range.low, node.range.high});
  if (node.limit)
    words.insert(words.end(), {static_cast<int64_t>(node.limit->hash.low),
                               static_cast<int64_t>(node.limit->hash.high)});
  words.insert(words.end(), node.coefficients.begin(), node.coefficients.end());
  for (const Expr& operand : node.operands) {
    words.push_back(static_cast<int64_t>(operand->hash.low));
    words.push_back(static_cast<int64_t>(operand->hash.high));
  }
  return hash_bytes(std::as_bytes(std::span(words)));
}

bool is_literal(const Expr& x) { return x->op == Op::Literal; }

bool is_number(const Expr& x, int value) { return is_literal(x) && x == number(x->type, value); }

/// The node, or its value if its operands are literals.
Expr fold_or_make(ExprNode node) {
  std::array<Scalar, 3> values{};
  std::array<Row, 3> rows{};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!is_literal(node.operands[i])) return Expr(std::move(node));
    values[i] = node.operands[i]->scalar();
    rows[i] = {&values[i], 0};
  }
  Scalar result{};
  compute(node, rows, {&result, 1});
  return node.is_index ? index(result.integer) : literal(node.type, result);
}

void check_type(Op op, DataType type) {
  const bool needs_float = (op >= Op::Floor && op <= Op::Atanh) || op == Op::Pow;
  const bool needs_integer = op == Op::Not || (op >= Op::And && op <= Op::ShiftRight);
  const bool needs_number = op == Op::Neg || op == Op::Abs || (op >= Op::Add && op <= Op::Rem) ||
                            op == Op::ShiftLeft || op == Op::ShiftRight || op == Op::Less ||
                            op == Op::LessEqual;
  require(!(needs_float && !is_float(type)) && !(needs_integer && is_float(type)) &&
              !(needs_number && type == DataType::Bool),
          "the operation is not defined for {}", name_of(type));
}

/// `a op b`, where one operand decides it or leaves the other alone.
Expr drop_identity(Op op, const Expr& a, const Expr& b) {
  if (a->type == DataType::Bool && (op == Op::And || op == Op::Or)) {
    const int neutral = op == Op::And ? 1 : 0;
    if (is_literal(a)) return is_number(a, neutral) ? b : a;
    if (is_literal(b)) return is_number(b, neutral) ? a : b;
  }
  if ((op == Op::Mul || op == Op::Div) && is_number(b, 1)) return a;
  if (op == Op::Mul && is_number(a, 1)) return b;
  if ((op == Op::Add || op == Op::Sub) && is_number(b, 0)) return a;
  if (op == Op::Add && is_number(a, 0)) return b;
  if (op == Op::Add && is_integer(a->type) && a->op == Op::Sub && a.operand(1) == b)
    return a.operand(0);
  if (op == Op::Sub && a->op == Op::Add && a.operand(1) == b && whole_range(a)) return a.operand(0);
  if (op == Op::Pow && is_number(b, 2)) return a * a;
  if (op == Op::Pow && is_number(b, 3)) return a * a * a;
  return {};
}

template <class Pick>
Expr end_of(DataType type, double real, const Pick& pick) {
  if (is_float(type)) return number(type, real);
  return visit_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return literal(type, {static_cast<int64_t>(pick(std::numeric_limits<T>()))});
    } else {
      return Expr();
    }
  });
}

}  // namespace

Expr::Expr(ExprNode node) {
  node.free = node.op == Op::Variable ? bit(node.id) : 0;
  node.bound = 0;
  node.varies = node.op == Op::Variable || node.op == Op::Load || node.op == Op::Accumulator ||
                node.op == Op::Reduce;
  if (node.op != Op::Size) node.sizes = node.limit ? node.limit->sizes : nullptr;
  for (const Expr& operand : node.operands) {
    if (operand->sizes != nullptr) node.sizes = operand->sizes;
    node.varies = node.varies || operand->varies;
    node.free |= operand->free;
    node.bound |= operand->bound;
  }
  if (node.op == Op::Reduce) {
    node.free &= ~bit(node.id);
    node.bound |= bit(node.id);
  }
  node.hash = hash_of(node);
  node_ = std::make_shared<const ExprNode>(std::move(node));
}

const Expr& Expr::operand(size_t position) const { return node_->operands[position]; }

bool Expr::operator==(const Expr& other) const {
  return node_ == other.node_ || (node_ && other.node_ && node_->hash == other.node_->hash);
}

size_t Expr::Hasher::operator()(const Expr& expr) const { return expr->hash.low; }

Expr index(const Extent& value) {
  if (!value.is_fixed()) return value.size();
  const int64_t number = value.present();
  return Expr({.op = Op::Literal, .is_index = true, .integer = number, .range = {number, number}});
}

Expr variable(int id, const Extent& extent) {
  const Extent limit = as_dimension(extent);
  const int64_t most = limit.is_fixed() ? limit.present() : kMaxElements;
  if (most <= 1) return index(0);
  return Expr({.op = Op::Variable,
               .is_index = true,
               .id = id,
               .range = {0, most - 1},
               .limit = limit.size()});
}

Extent extent_of_variable(const Expr& variable) {
  return variable->limit ? Extent(variable->limit) : Extent(variable->range.high + 1);
}

Expr literal(DataType type, Scalar value) {
  ExprNode node{.op = Op::Literal, .type = value_type(type)};
  if (is_float(type)) {
    node.real = value.real;
  } else {
    node.integer = value.integer;
  }
  return Expr(std::move(node));
}

Expr number(DataType type, double value) {
  return literal(type, convert({.real = value}, DataType::F64, value_type(type)));
}

Expr lowest(DataType type) {
  return end_of(type, -HUGE_VAL, [](auto limits) { return limits.min(); });
}

Expr highest(DataType type) {
  return end_of(type, HUGE_VAL, [](auto limits) { return limits.max(); });
}

Expr load(TensorId tensor, DataType type, Indices indices) {
  return Expr(
      {.op = Op::Load, .type = value_type(type), .operands = std::move(indices), .id = tensor});
}

Expr accumulator(DataType type) { return Expr({.op = Op::Accumulator, .type = type}); }

Expr apply(Op op, const Expr& x) {
  if (x->is_index) {
    require(op == Op::Neg || op == Op::Abs, "the operation is not defined for an index");
    return op == Op::Neg ? x * -1 : max(x, x * -1);
  }
  check_type(op, x->type);
  return fold_or_make({.op = op, .type = x->type, .operands = {x}});
}

Expr apply(Op op, const Expr& a, const Expr& b) {
  if (a->is_index && b->is_index) return apply_to_indices(op, a, b);
  require(a->type == b->type && a->is_index == b->is_index,
          "the operands have different types, {} and {}", name_of(a->type), name_of(b->type));
  check_type(op, a->type);
  if (Expr simpler = drop_identity(op, a, b)) return simpler;
  return fold_or_make(
      {.op = op, .type = is_comparison(op) ? DataType::Bool : a->type, .operands = {a, b}});
}

Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  require(condition->type == DataType::Bool, "a condition must be bool, not {}",
          name_of(condition->type));
  require(yes->type == no->type && yes->is_index == no->is_index,
          "the operands have different types, {} and {}", name_of(yes->type), name_of(no->type));
  if (is_literal(condition)) return condition->integer != 0 ? yes : no;
  if (yes == no) return yes;
  return Expr({.op = Op::Select,
               .type = yes->type,
               .is_index = yes->is_index,
               .operands = {condition, yes, no},
               .range = {std::min(yes->range.low, no->range.low),
                         std::max(yes->range.high, no->range.high)}});
}

std::optional<Range> whole_range(const Expr& x) {
  const auto is_whole = [](const Expr& y) {
    return is_literal(y) && y->real == std::rint(y->real) && std::fabs(y->real) <= 1 << 20;
  };
  if (x->type != DataType::F32) return std::nullopt;
  if (x->op == Op::Add && is_whole(x.operand(1))) {
    const auto shift = static_cast<int64_t>(x.operand(1)->real);
    const std::optional<Range> own =
        x.operand(0)->op == Op::Rint ? whole_range(x.operand(0)) : std::nullopt;
    return own ? std::optional(Range{own->low + shift, own->high + shift}) : std::nullopt;
  }
  if (x->op != Op::Rint || x.operand(0)->op != Op::Min) return std::nullopt;
  const Expr& high = x.operand(0).operand(0);
  const Expr& rest = x.operand(0).operand(1);
  if (!is_whole(high) || rest->op != Op::Max || !is_whole(rest.operand(0))) return std::nullopt;
  return Range{static_cast<int64_t>(std::min(rest.operand(0)->real, high->real)),
               static_cast<int64_t>(high->real)};
}

bool fits_exactly(const Expr& x, DataType type) {
  const std::optional<Range> range = whole_range(x);
  return range && is_integer(type) && size_of(type) <= 2 && range->low >= lowest(type)->integer &&
         range->high <= highest(type)->integer;
}

Expr cast(const Expr& x, DataType type) {
  type = value_type(type);
  if (x->type == type && !x->is_index) return x;
  const bool was_widened = x->op == Op::Cast && is_byte(type) && x->type == DataType::I32;
  if (x->op == Op::Cast && type == DataType::F32 && fits_exactly(x.operand(0), x->type))
    return x.operand(0);
  if (was_widened && x.operand(0)->type == type) return x.operand(0);
  return fold_or_make({.op = Op::Cast, .type = type, .operands = {x}});
}

Expr to_index(const Expr& x, const Bounds& bounds) {
  if (x->is_index) return min(max(x, bounds.low), bounds.high);
  // The node's own ends are fixed. Those that are sizes are applied to its result.
  const Range range = {
      std::max(index(bounds.low)->range.low, bounds.low.is_fixed() ? INT64_MIN : -kMaxElements),
      std::min(index(bounds.high)->range.high, bounds.high.is_fixed() ? INT64_MAX : kMaxElements)};
  const Expr whole =
      range.low >= range.high
          ? index(range.low)
          : fold_or_make({.op = Op::ToIndex, .is_index = true, .operands = {x}, .range = range});
  return bounds.low.is_fixed() && bounds.high.is_fixed() ? whole : to_index(whole, bounds);
}

Expr reduce(Op fold, int variable, const Expr& body, const Expr& count) {
  check_type(fold, body->type);
  return Expr({.op = Op::Reduce,
               .type = body->type,
               .operands = {body, count},
               .id = variable,
               .fold = fold});
}

Expr identity_of(Op fold, DataType type) {
  if (fold == Op::Min) return highest(type);
  if (fold == Op::Max) return lowest(type);
  return number(type, fold == Op::Mul ? 1 : 0);
}

Expr rebuild(const Expr& original, std::vector<Expr> operands) {
  const ExprNode& node = *original;
  switch (node.op) {
    case Op::Literal:
    case Op::Variable:
    case Op::Size:
    case Op::Accumulator: return original;
    case Op::Load: return load(node.id, node.type, std::move(operands));
    case Op::Reduce: return reduce(node.fold, node.id, operands[0], operands[1]);
    case Op::Select: return select(operands[0], operands[1], operands[2]);
    case Op::Cast: return cast(operands[0], node.type);
    case Op::Sum: return weighted_sum(operands, node.coefficients, node.integer);
    case Op::FloorDiv: return operands[0] / node.integer;
    case Op::Mod: return operands[0] % node.integer;
    case Op::ToIndex: return to_index(operands[0], {node.range.low, node.range.high});
    default:
      return operands.size() == 1 ? apply(node.op, operands[0])
                                  : apply(node.op, operands[0], operands[1]);
  }
}

}  // namespace ocellus
