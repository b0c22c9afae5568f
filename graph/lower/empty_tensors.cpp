#include "graph/lower/empty_tensors.h"

#include <algorithm>

#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

bool is_empty_now(const Expr& size) { return exact(Extent(size)).present() == 0; }

bool has_factor(const Extents& shape, const Expr& size) {
  return std::ranges::any_of(shape, [&](const Extent& extent) {
    return !extent.is_fixed() && std::ranges::count(find_all(extent.size(), Op::Size), size) > 0;
  });
}

/// Whether a node accepts one row in place of none, whatever it does. Operators add and compare
/// their inputs' other extents, but only match those of a batch.
bool takes_stand_in(const std::vector<Operand>& inputs, const Expr& size) {
  return inputs.size() == 1 || std::ranges::none_of(inputs, [&](const Operand& x) {
           return x && x->rank() > 1 && has_factor(slice(x->shape, 1), size);
         });
}

}  // namespace

EmptyTensors::EmptyTensors(Sizes* sizes, Emptiness emptiness, const std::vector<Operand>& inputs,
                           const std::vector<Value>& host_inputs)
    : sizes_(sizes), emptiness_(emptiness) {
  if (sizes_ == nullptr) return;
  for (const Value& input : host_inputs) {
    for (const Expr& size : sizes_->doubtful_in(input.shape)) sizes_->settle_emptiness(size);
  }
  Extents extents;
  for (const Operand& input : inputs)
    extents = concatenate(extents, input ? input->shape : Extents());
  const Indices doubtful = sizes_->doubtful_in(extents);
  // Two extents that are 0 are equal, and so must be what stands in for them.
  const auto is_unmatched = [&](const Extent& x) {
    return exact(x).present() == 0 &&
           (exact(x).is(0) || (x.present() != 1 && emptiness != Emptiness::Handled));
  };
  const auto needs_exact = [&](const Expr& size) {
    return is_empty_now(size) && emptiness == Emptiness::Checked &&
           (!host_inputs.empty() || !takes_stand_in(inputs, size));
  };
  const bool takes_empties =
      std::ranges::any_of(extents, is_unmatched) || std::ranges::any_of(doubtful, needs_exact);
  for (const Expr& size : doubtful) {
    if (emptiness == Emptiness::Refused || (takes_empties && is_empty_now(size))) {
      sizes_->settle_emptiness(size);
    } else {
      doubtful_.push_back(size);
    }
  }
  sizes_->allow_doubtful((emptiness == Emptiness::Kept && !takes_empties) ||
                         emptiness == Emptiness::Handled);
}

EmptyTensors::~EmptyTensors() {
  if (sizes_ != nullptr) sizes_->allow_doubtful(false);
}

std::vector<Operand> EmptyTensors::settled(Lowering& op, std::vector<Operand> inputs) {
  const auto is_guarded_empty = [](const Extent& x) { return !x.is_fixed() && exact(x).is(0); };
  for (Operand& input : inputs) {
    if (!input || std::ranges::none_of(input->shape, is_guarded_empty)) continue;
    Extents shape = input->shape;
    std::ranges::replace_if(shape, is_guarded_empty, Extent(0));
    input = op.declare(input->type, shape);
  }
  return inputs;
}

bool EmptyTensors::guard(const std::vector<Operand>& outputs) {
  if (sizes_ == nullptr || emptiness_ == Emptiness::Handled) return true;
  const auto holds_for = [&](const Expr& size, const Operand& output) {
    if (!output) return true;
    // Another extent that is computed from max(n, 1) would be wrong.
    if (sizes_->is_defined_from(output->shape, size)) return false;
    if (has_factor(output->shape, size)) return true;
    const Expr fills = has_elements(output->shape);
    if (fills->op == Op::Literal) return fills->integer == 0;
    const Expr empties_it = has_elements({Extent(size)}) | ~fills;
    return sizes_->present(empties_it) != 0 && sizes_->decide(empties_it);
  };
  const bool has_declined = std::ranges::none_of(outputs, &Operand::has_value);
  bool is_right = true;
  for (const Expr& size : concatenate(doubtful_, sizes_->allow_doubtful(false))) {
    if (!has_declined &&
        std::ranges::all_of(outputs, [&](const Operand& y) { return holds_for(size, y); }))
      continue;
    is_right = is_right && !is_empty_now(size);
    sizes_->settle_emptiness(size);
  }
  return is_right;
}

}  // namespace ocellus
