#include "graph/primitives/sizes.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "graph/base/fail.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"
#include "graph/primitives/samples.h"
#include "graph/primitives/scalar_math.h"

namespace ocellus {
namespace {

/// A size counts as positive, which an argument need not be. Nothing is known of this number.
Expr as_number(const Expr& size) { return Expr({.op = Op::Cast, .operands = {size}}); }

}  // namespace

void compute_size(const ExprNode& node, std::span<const Scalar* const> operands,
                  std::span<Scalar> result) {
  if (node.op == Op::Literal) return void(std::ranges::fill(result, node.scalar()));
  if (node.op != Op::Sum) {
    std::array<Row, 3> rows{};
    for (size_t i = 0; i < operands.size(); ++i) rows[i] = {operands[i], 1};
    return compute(node, rows, result);
  }
  // Unsigned, as sizes that a guard will refuse may overflow first.
  for (size_t lane = 0; lane < result.size(); ++lane) {
    auto sum = static_cast<uint64_t>(node.integer);
    for (size_t i = 0; i < operands.size(); ++i)
      sum += static_cast<uint64_t>(operands[i][lane].integer) *
             static_cast<uint64_t>(node.coefficients[i]);
    result[lane].integer = static_cast<int64_t>(sum);
  }
}

Sizes::Sizes(const std::vector<Argument>& arguments) : arguments_(arguments) {
  alive_.set();
  std::minstd_rand random(1);
  for (const Argument& argument : arguments) {
    Samples samples{};
    for (size_t i = 0; i < kSamples; ++i)
      samples[i].integer = imagine(argument, sizes_.size(), i, random);
    add({}, samples);
    sizes_.back().is_used = false;
  }
}

Expr Sizes::copy_for(const Sizes& other, const Expr& value) const {
  if (value->op == Op::Size) {
    const Expr& defined = sizes_[value->id].definition;
    return defined ? copy_for(other, defined) : other.sizes_[value->id].node;
  }
  ExprNode node = *value;
  node.sizes = nullptr;
  for (Expr& operand : node.operands) operand = copy_for(other, operand);
  return Expr(std::move(node));
}

std::shared_ptr<Sizes> Sizes::for_second_pass() const {
  if (narrowing_.empty()) return nullptr;
  auto next = std::make_shared<Sizes>(arguments_);
  for (size_t i = 0; i < arguments_.size(); ++i) next->sizes_[i].samples = sizes_[i].samples;
  next->alive_ = alive_;
  // It will assume what was decided here. These guards come first, and so say who is to blame.
  for (const Guard& each : narrowing_)
    next->guards_.push_back({copy_for(*next, each.condition), each.origin});
  return next;
}

std::vector<int64_t> Sizes::present_arguments() const {
  std::vector<int64_t> values;
  for (const Argument& argument : arguments_) values.push_back(argument.present);
  return values;
}

bool Sizes::pins_an_argument() const {
  for (size_t a = 0; a < arguments_.size(); ++a) {
    const Mask same = holds(equal(as_number(sizes_[a].node), arguments_[a].present));
    if (arguments_[a].is_open && (alive_ & ~same).none()) return true;
  }
  return false;
}

Expr Sizes::add(const Expr& definition, const Samples& samples) {
  const Expr node({.op = Op::Size,
                   .is_index = true,
                   .id = static_cast<int>(sizes_.size()),
                   .range = {1, kMaxElements},
                   .sizes = this});
  sizes_.push_back({node, definition, samples});
  return node;
}

Extent Sizes::argument(size_t position) {
  Size& size = sizes_[position];
  const Expr number = as_number(size.node);
  if (arguments_[position].kind == Argument::Kind::Extent && may_be_zero(number)) {
    guard(number <= kMaxElements);
    const Expr own = to_index(number, {0, kMaxElements});
    return doubtful_dimensions_[own] = doubtful_dimension(own);
  }
  const Extent simplest = settle(number);
  if (simplest.is_fixed() || is_product(simplest.size()) ||
      arguments_[position].kind == Argument::Kind::Number)
    return simplest;
  guard((number >= 1) & (number <= kMaxElements));
  size.is_used = true;
  return Extent(size.node);
}

Sizes::Samples Sizes::evaluate(const Expr& value) const {
  if (value->op == Op::Size) return sizes_[value->id].samples;
  std::vector<Samples> operands;
  operands.reserve(value->operands.size());
  for (const Expr& operand : value->operands) operands.push_back(evaluate(operand));
  std::vector<const Scalar*> rows;
  rows.reserve(operands.size());
  for (const Samples& operand : operands) rows.push_back(operand.data());
  Samples result;
  compute_size(*value, rows, result);
  return result;
}

Sizes::Mask Sizes::holds(const Expr& condition) const {
  const Samples samples = evaluate(condition);
  Mask mask;
  for (size_t i = 0; i < kSamples; ++i) mask[i] = samples[i].integer != 0;
  return mask;
}

int64_t Sizes::present(const Expr& size) const {
  if (size->op == Op::Size) return sizes_[size->id].samples[0].integer;
  const auto [entry, is_new] = presents_.try_emplace(size);
  if (is_new) entry->second = evaluate(size)[0].integer;
  return entry->second;
}

std::set<int> Sizes::mentioned_in(const Expr& value) const {
  std::set<int> mentioned;
  for (std::vector<Expr> pending = {value}; !pending.empty();) {
    const std::vector<Expr> sizes = find_all(pending.back(), Op::Size);
    pending.pop_back();
    for (const Expr& size : sizes) {
      if (mentioned.insert(size->id).second && definition(size->id))
        pending.push_back(definition(size->id));
    }
  }
  return mentioned;
}

// Samples of related arguments are no real runs, and fail guards that every run passes. To drop
// them would leave the present run alone, and so pin every size. So only an equation in one
// argument binds them, or its being too small for an extent.
bool Sizes::binds_samples(const Expr& condition, bool is_lower_bound) const {
  std::set<int> mentioned = mentioned_in(condition);
  std::erase_if(mentioned, [&](int id) { return static_cast<bool>(definition(id)); });
  const auto is_free = [&](int id) { return arguments_[id].kind == Argument::Kind::InputExtent; };
  return std::ranges::all_of(mentioned, is_free) ||
         ((is_lower_bound || condition->op == Op::Equal) && mentioned.size() == 1);
}

std::optional<int> Sizes::as_argument(const Expr& size) const {
  if (size->op == Op::Size && is_doubtful(size->id)) return as_argument(sizes_[size->id].exact);
  if (size->op == Op::Size)
    return definition(size->id) ? as_argument(definition(size->id)) : size->id;
  const bool renames = size->op == Op::Cast || size->op == Op::ToIndex;
  return renames ? as_argument(size.operand(0)) : std::nullopt;
}

void Sizes::guard(const Expr& condition, bool is_lower_bound) {
  if (condition->op == Op::Literal && condition->integer == 0)
    throw std::logic_error("the present sizes fail their own guard");
  if (condition->op == Op::Literal || !guarded_.insert(condition).second) return;
  const Mask mask = holds(condition);
  guards_.push_back({condition, origin_});
  const Mask dying = alive_ & ~mask;
  if (dying.any() && !binds_samples(condition, is_lower_bound)) {
    guards_.back().binds_samples = false;
    return;
  }
  alive_ &= mask;
  if (dying.any()) narrowing_.push_back(guards_.back());
  revive(dying);
}

Expr Sizes::pin(const Expr& value) {
  const Scalar now = evaluate(value)[0];
  Expr result = value->is_index ? index(now.integer) : literal(value->type, now);
  const bool is_not_a_number = is_float(value->type) && std::isnan(now.real);
  if (value->op == Op::Size && now.integer < 1)
    guard(equal(as_number(value), now.integer));
  else
    guard(is_not_a_number ? is_nan(value) : equal(value, result));
  return result;
}

bool Sizes::decide(const Expr& condition) {
  if (guarded_.contains(condition)) return true;
  const Mask mask = holds(condition);
  if (mask[0] && condition->op == Op::Equal && (alive_ & ~mask).any())
    tie(condition.operand(0), condition.operand(1));
  guard(mask[0] ? condition : ~condition);
  return mask[0];
}

bool Sizes::assume(const Expr& condition) {
  if (condition->op == Op::Literal) return condition->integer != 0;
  if (guarded_.contains(condition)) return true;
  if ((alive_ & ~holds(condition)).any()) return false;
  guard(condition);
  return true;
}

void Sizes::resample() {
  for (Size& size : std::span(sizes_).subspan(arguments_.size()))
    size.samples = evaluate(size.definition);
}

Sizes::Mask Sizes::passes_every_guard() const {
  Mask mask = Mask().set();
  for (const Guard& each : guards_) {
    if (each.binds_samples) mask &= holds(each.condition);
  }
  return mask;
}

void Sizes::revive(Mask dying) {
  const std::span<Size> arguments = std::span(sizes_).first(arguments_.size());
  for (size_t chosen = 0; chosen < arguments.size() && dying.any(); ++chosen) {
    const std::vector<Size> before(arguments.begin(), arguments.end());
    const auto follows = [&](const Size& other) {
      for (size_t i = 0; i < kSamples; ++i) {
        if ((alive_ | dying)[i] && other.samples[i].integer != before[chosen].samples[i].integer)
          return false;
      }
      return true;
    };
    if (std::ranges::find_if(before, follows) !=
        before.begin() + static_cast<std::ptrdiff_t>(chosen))
      continue;
    const auto reset_in = [&](Mask samples) {
      for (size_t a = 0; a < arguments.size(); ++a) {
        if (!follows(before[a])) continue;
        for (size_t i = 0; i < kSamples; ++i)
          arguments[a].samples[i] = before[a].samples[samples[i] ? 0 : i];
      }
      resample();
    };
    reset_in(dying);
    const Mask revived =
        (dying & holds(guards_.back().condition)).any() ? dying & passes_every_guard() : Mask();
    reset_in(revived);
    alive_ |= revived;
    dying &= ~revived;
  }
}

void Sizes::tie(const Expr& a, const Expr& b) {
  if (a->sizes == nullptr || b->sizes == nullptr) return;
  const std::optional<int> first = as_argument(a);
  const std::optional<int> second = as_argument(b);
  // The later argument follows the earlier one.
  const bool takes_b = second > first;
  if (!takes_b && !first) return;
  Samples& own = sizes_[takes_b ? *second : *first].samples;
  const Samples before = std::exchange(own, evaluate(index(exact(takes_b ? a : b))));
  resample();
  const Mask alive = alive_ & holds(equal(a, b)) & passes_every_guard();
  // The present run must stay as it is, and max(n, 1) can be equal where n is not.
  if (alive.count() > 1 && own[0].integer == before[0].integer) {
    alive_ = alive;
    narrowing_.push_back({equal(a, b), origin_});
  } else {
    own = before;
    resample();
  }
}

/// Divides out each size that goes into every sample, and gives nothing unless a constant is left.
Expr Sizes::find_product(Samples samples, Mask among,
                         const std::function<bool(int)>& may_use) const {
  size_t first = 0;
  while (!among[first]) ++first;
  const auto in_all = [&](const auto& holds_in) {
    for (size_t i = 0; i < kSamples; ++i) {
      if (among[i] && !holds_in(i)) return false;
    }
    return true;
  };
  const auto is_multiple_of = [&](const Size& size) {
    return size.is_used && in_all([&](size_t i) {
             const int64_t divisor = size.samples[i].integer;
             return divisor > 0 && samples[i].integer > 0 && samples[i].integer % divisor == 0;
           }) &&
           !in_all([&](size_t i) { return size.samples[i].integer == 1; }) &&
           may_use(size.node->id);
  };
  Indices factors;
  while (!in_all([&](size_t i) { return samples[i].integer == samples[first].integer; })) {
    const Size* largest = nullptr;
    for (const Size& size : sizes_) {
      if (is_multiple_of(size) &&
          (largest == nullptr || size.samples[first].integer > largest->samples[first].integer))
        largest = &size;
    }
    if (largest == nullptr) return {};
    for (size_t i = 0; i < kSamples; ++i)
      samples[i].integer /= std::max<int64_t>(largest->samples[i].integer, 1);
    factors.push_back(largest->node);
  }
  Expr product = index(samples[first].integer);
  for (const Expr& factor : factors) product = product * factor;
  return product;
}

Extent Sizes::settle(const Expr& value) {
  if (value->is_index && (value->op == Op::Literal || is_product(value))) return Extent(value);
  const Expr whole = value->is_index ? value : cast(value, DataType::I64);
  // No size can hold such a number as a time in milliseconds.
  if (!value->is_index && (present(whole) < -kMaxElements || present(whole) > kMaxElements))
    return pin(whole)->integer;
  // A number that merely equals max(n, 1) does not make a tensor empty when n is 0.
  Expr simplest = find_product(evaluate(whole), alive_, [&](int size) {
    return !sizes_[size].exact ||
           std::ranges::count(find_all(whole, Op::Size), sizes_[size].node) > 0;
  });
  if (!simplest)
    simplest = value->is_index ? value : to_index(whole, {-kMaxElements, kMaxElements});
  guard(equal(cast(whole, DataType::I64), cast(simplest, DataType::I64)));
  return Extent(simplest);
}

Extent Sizes::dimension(const Expr& size) {
  if (is_product(size)) return Extent(size);
  if (allows_doubtful_ && may_be_zero(size)) {
    if (!doubtful_dimensions_.contains(size)) doubtful_dimensions_[size] = doubtful_dimension(size);
    const Extent own = doubtful_dimensions_[size];
    if (ocellus::exact(own).is(0)) return 0;
    std::ranges::copy(doubtful_in({own}), std::back_inserter(new_doubtful_));
    return own;
  }
  if (const auto known = dimensions_.find(size); known != dimensions_.end()) return known->second;
  // An empty tensor makes another program.
  if (present(size) <= 0) return pin(size)->integer;
  guard((cast(size, DataType::I64) >= 1) & (cast(size, DataType::I64) <= kMaxElements),
        /*is_lower_bound=*/true);
  Extent simplest = settle(size);
  if (!simplest.is_fixed() && !is_product(simplest.size()))
    simplest = Extent(add(size, evaluate(size)));
  return dimensions_[size] = simplest;
}

Extent Sizes::own_dimension(const Expr& size) {
  if (is_product(size)) return Extent(size);
  const auto [entry, is_new] = own_dimensions_.try_emplace(size);
  if (is_new) {
    entry->second = Extent(add(size, evaluate(size)));
    sizes_.back().is_used = false;
  }
  return entry->second;
}

const Bounds& Sizes::bounds(const Expr& position) {
  if (const auto known = bounds_.find(position); known != bounds_.end()) return known->second;
  Bounds found = find_bounds(position);
  return bounds_[position] = std::move(found);
}

Bounds Sizes::find_bounds(const Expr& position) {
  const ExprNode& node = *position;
  if (node.is_size()) return {Extent(position), Extent(position)};
  const Bounds numeric = {node.range.low, node.range.high};
  if (node.sizes == nullptr) return numeric;
  const auto of = [&](size_t operand) -> const Bounds& { return bounds(node.operands[operand]); };
  // Unlike those of extents, these assume nothing.
  const auto combine = [](Op op, const Extent& a, const Extent& b) {
    return Extent(apply(op, index(a), index(b)));
  };
  switch (node.op) {
    case Op::Variable: return {0, Extent(node.limit) - 1};
    case Op::Sum: {
      Indices lows;
      Indices highs;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        lows.push_back(index(node.coefficients[i] > 0 ? of(i).low : of(i).high));
        highs.push_back(index(node.coefficients[i] > 0 ? of(i).high : of(i).low));
      }
      return {Extent(weighted_sum(lows, node.coefficients, node.integer)),
              Extent(weighted_sum(highs, node.coefficients, node.integer))};
    }
    case Op::Mul:
      if (!is_product(node.operands[1])) return numeric;
      return {of(0).low * of(1).low, of(0).high * of(1).low};
    case Op::FloorDiv: return {0, floor_div(of(0).high, node.integer)};
    case Op::Div: return {0, floor_div(of(0).high, of(1).low)};
    case Op::Rem: return {0, of(1).low - 1};
    case Op::Min:
    case Op::Max:
      return {combine(node.op, of(0).low, of(1).low), combine(node.op, of(0).high, of(1).high)};
    case Op::Select:
      return {combine(Op::Min, of(1).low, of(2).low), combine(Op::Max, of(1).high, of(2).high)};
    default: return numeric;
  }
}

}  // namespace ocellus
