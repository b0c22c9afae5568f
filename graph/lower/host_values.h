#pragma once

#include <set>
#include <unordered_map>

#include "graph/primitives/program.h"

namespace ocellus {

/// Evaluates tensors of a growing program on the host, as far as constants and revealed data allow.
class HostValues {
 public:
  explicit HostValues(const Program& program) : program_(program) {}

  /// Null if it depends on an input whose elements are not known.
  const Tensor* find(TensorId tensor);
  void reveal(TensorId tensor, const Tensor& elements);
  /// Whether only a run can give it.
  bool needs_run(TensorId tensor) { return !recipe_for(tensor); }

 private:
  const Tensor* at_hand(TensorId tensor) const;
  /// The primitives that compute it from what is at hand.
  std::optional<std::set<size_t>> recipe_for(TensorId tensor);

  const Program& program_;
  std::unordered_map<TensorId, NewTensor> values_;
  std::unordered_map<TensorId, std::vector<size_t>> writers_;
  size_t indexed_ = 0;  ///< How many primitives `writers_` covers.
};

}  // namespace ocellus
