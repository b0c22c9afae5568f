#pragma once

#include <set>
#include <unordered_map>

#include "graph/primitives/program.h"

namespace ocellus {

/// Evaluates tensors of a growing program on the host, as far as constants and sizes allow.
class HostValues {
 public:
  explicit HostValues(const Program& program) : program_(program) {}

  /// Whether only a run can give it. If not, the next two can.
  bool needs_run(TensorId tensor) { return !recipe_for(tensor); }
  /// They are guarded to be just these.
  Tensor elements(TensorId tensor);
  /// Likewise, if they take little work and depend on no size.
  std::optional<Tensor> cheap_constant(TensorId tensor);
  /// Its elements, if they take no run and little work, and fix no size.
  std::optional<Tensor> without_fixing_sizes(TensorId tensor);
  /// Of an integer tensor: in terms of run-time sizes, where it is shape arithmetic.
  Extents sizes(TensorId tensor);
  /// Likewise, if they take no run and little work, and pin no size.
  std::optional<Extents> sizes_without_pins(TensorId tensor);
  /// Of a tensor of any type. An element that is no shape arithmetic is a literal.
  Indices formulas(TensorId tensor);

 private:
  const Tensor* at_hand(TensorId tensor) const;
  /// The primitives that compute it from what is at hand.
  std::optional<std::set<size_t>> recipe_for(TensorId tensor);
  bool depends_on_sizes(TensorId tensor);
  /// Interprets its recipe, which fixes every size in that.
  const Tensor& evaluate_recipe(TensorId tensor);
  /// Each element as an expression of sizes. None unless it comes from a few, by Maps alone.
  const Indices& formulas_of(TensorId tensor);
  Indices find_formulas(TensorId tensor);
  /// `value` without its loads and reductions. Empty if that cannot be done.
  Expr spell_out(const Expr& value);

  const Program& program_;
  std::unordered_map<TensorId, NewTensor> values_;
  std::unordered_map<TensorId, Indices> formulas_;
  std::unordered_map<Expr, Expr, Expr::Hasher> spelled_;
  std::unordered_map<TensorId, std::vector<size_t>> writers_;
  size_t indexed_ = 0;  ///< How many primitives `writers_` covers.
};

}  // namespace ocellus
