#include "graph/lower/host_values.h"

#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"
#include "graph/primitives/cost.h"

namespace ocellus {

constexpr int64_t kMaxHostElements = 1 << 24;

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
      if (!recipe.insert(writer).second) continue;
      for (const TensorId read : program_.primitives[writer].reads()) pending.push_back(read);
    }
  }
  return recipe;
}

const Tensor* HostValues::find(TensorId tensor) {
  const TensorLookup lookup = [&](TensorId id) -> const Tensor& { return *at_hand(id); };
  for (const size_t step : recipe_for(tensor).value_or(std::set<size_t>())) {
    const Primitive& primitive = program_.primitives[step];
    const TensorSlot& slot = program_.tensors[primitive.output];
    if (element_count(slot.shape) > kMaxHostElements ||
        estimate_operations(primitive) > kMaxHostOperations)
      fail(ErrorCode::Unsupported,
           "a shape depends on a tensor of {} that passes the limits for shape arithmetic",
           to_string(slot.shape));
    evaluate(primitive, lookup,
             values_.try_emplace(primitive.output, allocate(slot.type, slot.shape)).first->second);
  }
  return at_hand(tensor);
}

void HostValues::reveal(TensorId tensor, const Tensor& elements) {
  values_.emplace(tensor, NewTensor{elements, nullptr});
}

}  // namespace ocellus
