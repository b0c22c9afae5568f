#include "graph/lower/host_values.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {

constexpr int64_t kMaxHostElements = 1 << 24;
/// Shape arithmetic works on a few numbers for each axis.
constexpr int64_t kMaxFormulas = 64;
constexpr double kCheapOperations = 1e6;

namespace {

/// A larger number, such as a time, would be pinned as a size, and with it the sizes that it is of.
bool could_be_size(const Expr& element) {
  if (element->type != DataType::I64) return false;
  const int64_t now = element->sizes != nullptr ? element->sizes->present(element) : 0;
  return now >= -kMaxElements && now <= kMaxElements;
}

}  // namespace

const Tensor* HostValues::at_hand(TensorId tensor) const {
  if (const auto& data = program_.tensors[tensor].data) return &*data;
  const auto found = values_.find(tensor);
  return found == values_.end() ? nullptr : &found->second.tensor;
}

std::optional<std::set<size_t>> HostValues::recipe_for(TensorId tensor) {
  for (; indexed_ < program_.primitives.size(); ++indexed_) {
    writers_[program_.primitives[indexed_].output].push_back(indexed_);
  }
  std::set<size_t> recipe;
  for (std::vector<TensorId> pending = {tensor}; !pending.empty();) {
    const TensorId id = pending.back();
    pending.pop_back();
    if (at_hand(id) != nullptr) continue;
    if (program_.tensors[id].role == Role::Input) return std::nullopt;
    for (const size_t writer : writers_[id]) {
      if (program_.primitives[writer].custom_call() != nullptr) return std::nullopt;
      if (!recipe.insert(writer).second) continue;
      for (const TensorId read : program_.primitives[writer].reads()) pending.push_back(read);
    }
  }
  return recipe;
}

bool HostValues::depends_on_sizes(TensorId tensor) {
  if (!program_.sizes) return false;
  return std::ranges::any_of(recipe_for(tensor).value(), [&](size_t step) {
    return program_.primitives[step].has_run_time_sizes();
  });
}

const Tensor& HostValues::evaluate_recipe(TensorId tensor) {
  const TensorLookup lookup = [&](TensorId id) -> const Tensor& { return *at_hand(id); };
  const std::set<size_t> recipe = recipe_for(tensor).value();
  for (const size_t step : recipe) {
    Primitive primitive = program_.primitives[step];
    if (program_.sizes) primitive.fix_sizes();
    const TensorSlot& slot = program_.tensors[primitive.output];
    if (element_count(slot.shape) > kMaxHostElements ||
        estimate_operations(primitive) > kMaxHostOperations)
      fail(ErrorCode::Unsupported,
           "a shape depends on a tensor of {} that passes the limits for shape arithmetic",
           to_string(slot.shape));
    evaluate(
        primitive, lookup,
        values_.try_emplace(primitive.output, allocate(slot.type, pin(slot.shape))).first->second);
  }
  return lookup(tensor);
}

Expr HostValues::spell_out(const Expr& value) {
  if (!value->varies) return value;
  if (value->op == Op::Variable) return {};
  if (value->op == Op::Reduce) {
    const Expr count = spell_out(value.operand(1));
    if (!count || count->op != Op::Literal || count->integer > kMaxFormulas) return {};
    Expr total = identity_of(value->fold, value->type);
    for (int64_t step = 0; total && step < count->integer; ++step) {
      const Expr term = spell_out(substitute(value.operand(0), {{value->id, index(step)}}));
      total = term ? apply(value->fold, total, term) : Expr();
    }
    return total;
  }
  Indices operands;
  for (const Expr& operand : value->operands) {
    const auto known = spelled_.find(operand);
    operands.push_back(known != spelled_.end() ? known->second
                                               : spelled_[operand] = spell_out(operand));
    if (!operands.back()) return {};
  }
  if (value->op != Op::Load) return rebuild(value, operands);
  const Expr position = flatten(operands, program_.tensors[value->id].shape);
  if (position->op != Op::Literal) return {};
  if (!formulas_.contains(value->id) && !depends_on_sizes(value->id))
    return element_of(evaluate_recipe(value->id), position->integer);
  const Indices& source = formulas_of(value->id);
  return source.empty() ? Expr() : source[position->integer];
}

Indices HostValues::find_formulas(TensorId tensor) {
  const TensorSlot& slot = program_.tensors[tensor];
  if (!is_fixed(slot.shape) || element_count(slot.shape) > kMaxFormulas) return {};
  Indices elements(element_count(slot.shape).pin());
  for (const size_t writer : std::vector(writers_[tensor])) {
    const Primitive& primitive = program_.primitives[writer];
    if (!primitive.is_map() || !is_fixed(primitive.extents)) return {};
    for (int64_t i = 0; i < element_count(primitive.extents); ++i) {
      const Bindings point = bind_axes(unflatten(index(i), primitive.extents));
      const Expr position = flatten(substitute(primitive.store, point), slot.shape);
      const Expr element = spell_out(substitute(primitive.value, point));
      if (position->op != Op::Literal || !element) return {};
      // Each is named in its simplest form, so that formulas stay short.
      elements[position->integer] =
          could_be_size(element) ? cast(index(extent_from(element)), DataType::I64) : element;
    }
  }
  return elements;
}

const Indices& HostValues::formulas_of(TensorId tensor) {
  if (const auto known = formulas_.find(tensor); known != formulas_.end()) return known->second;
  Indices found = find_formulas(tensor);
  return formulas_[tensor] = std::move(found);
}

Tensor HostValues::elements(TensorId tensor) {
  if (!depends_on_sizes(tensor) || formulas_of(tensor).empty()) return evaluate_recipe(tensor);
  // Only the results are guarded, so a test of a size leaves that size open.
  const TensorSlot& slot = program_.tensors[tensor];
  const NewTensor result = allocate(slot.type, pin(slot.shape));
  int64_t position = 0;
  for (const Expr& formula : formulas_of(tensor))
    evaluate_map({}, program_.sizes->pin(formula), unflatten(index(position++), slot.shape), {},
                 result);
  return result.tensor;
}

std::optional<Tensor> HostValues::cheap_constant(TensorId tensor) {
  const auto is_expensive = [&](size_t step) {
    const Primitive& primitive = program_.primitives[step];
    return !primitive.is_map() || estimate_operations(primitive) > kCheapOperations ||
           element_count(program_.tensors[primitive.output].shape) > kMaxHostElements;
  };
  if (depends_on_sizes(tensor) || std::ranges::any_of(recipe_for(tensor).value(), is_expensive))
    return std::nullopt;
  return evaluate_recipe(tensor);
}

std::optional<Tensor> HostValues::without_fixing_sizes(TensorId tensor) {
  if (needs_run(tensor)) return std::nullopt;
  if (!depends_on_sizes(tensor)) return cheap_constant(tensor);
  return formulas_of(tensor).empty() ? std::nullopt : std::optional(elements(tensor));
}

Extents HostValues::sizes(TensorId tensor) {
  if (!depends_on_sizes(tensor) || formulas_of(tensor).empty())
    return to_integers(evaluate_recipe(tensor));
  Extents numbers;
  for (const Expr& formula : formulas_of(tensor)) numbers.push_back(extent_from(formula));
  return numbers;
}

Indices HostValues::formulas(TensorId tensor) {
  if (depends_on_sizes(tensor) && !formulas_of(tensor).empty()) return formulas_of(tensor);
  const Tensor& data = evaluate_recipe(tensor);
  Indices literals;
  for (int64_t i = 0; i < element_count(data.shape()); ++i) literals.push_back(element_of(data, i));
  return literals;
}

std::optional<Extents> HostValues::sizes_without_pins(TensorId tensor) {
  if (!depends_on_sizes(tensor)) {
    const std::optional<Tensor> constant = cheap_constant(tensor);
    return constant ? std::optional<Extents>(to_integers(*constant)) : std::nullopt;
  }
  Extents numbers;
  for (const Expr& formula : formulas_of(tensor)) {
    if (formula->type == DataType::Bool && formula->sizes != nullptr) {
      // Not in its simplest form, which would guard the outcome that the samples have.
      numbers.emplace_back(to_index(cast(formula, DataType::I32), {0, 1}));
    } else if (formula->sizes == nullptr || could_be_size(cast(formula, DataType::I64))) {
      numbers.push_back(extent_from(formula));
    } else {
      return std::nullopt;
    }
  }
  return numbers.empty() ? std::nullopt : std::optional(numbers);
}

}  // namespace ocellus
