#include "graph/lower/boundary.h"

#include "graph/base/tensors.h"

namespace ocellus {

// First come some floats, which are compiled in: whether it runs, and then each value's type.
void LoopStatus::write(std::vector<Tensor>& revealed) const {
  std::vector<double> head = {is_running ? 1.0 : 0.0};
  for (const auto& [type, shape] : values) head.push_back(static_cast<int>(type));
  revealed.push_back(make_tensor(DataType::F32, {std::ssize(head)}, head));
  for (const auto& [type, shape] : values)
    revealed.push_back(make_integer_tensor(DataType::I64, {std::ssize(shape)}, shape));
}

LoopStatus LoopStatus::read(const std::vector<Tensor>& revealed, size_t& position) {
  const std::span<const float> head = revealed.at(position++).values<float>();
  LoopStatus status{head[0] != 0};
  for (const float type : head.subspan(1))
    status.values.emplace_back(static_cast<DataType>(type), to_integers(revealed.at(position++)));
  return status;
}

}  // namespace ocellus
