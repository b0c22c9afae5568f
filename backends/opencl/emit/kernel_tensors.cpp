#include "backends/opencl/emit/kernel_tensors.h"

#include <algorithm>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {

KernelTensors::KernelTensors(const Program& program, TensorId output)
    : program_(program), output_(output) {
  add(output);
}

int KernelTensors::add(TensorId tensor) {
  for (int number = 0; number < std::ssize(arguments_); ++number) {
    const auto* known = std::get_if<TensorId>(&arguments_[number]);
    if (known != nullptr && *known == tensor) return number;
  }
  arguments_.emplace_back(tensor);
  types_.push_back(program_.tensors[tensor].type);
  return static_cast<int>(types_.size() - 1);
}

int KernelTensors::add(PackedConstant constant) {
  types_.push_back(constant.type);
  arguments_.emplace_back(std::move(constant));
  return static_cast<int>(types_.size() - 1);
}

bool KernelTensors::can_be_image(int number) const {
  const auto* id = std::get_if<TensorId>(&arguments_[number]);
  // With run-time sizes the pool is one buffer, which the kernel may write to: image_pool.h.
  return number != 0 && value_type(types_[number]) == DataType::F32 &&
         (id == nullptr || (program_.tensors[*id].role == Role::Intermediate && !program_.sizes));
}

Extent KernelTensors::size(int number) const {
  const auto* id = std::get_if<TensorId>(&arguments_[number]);
  return element_count(id != nullptr ? program_.tensors[*id].shape
                                     : Extents(std::get<PackedConstant>(arguments_[number]).shape));
}

std::string KernelTensors::add_size(const Expr& value) {
  const auto number = std::ranges::find(sizes_, value) - sizes_.begin();
  if (number == std::ssize(sizes_)) sizes_.push_back(value);
  return "s" + std::to_string(number);
}

std::string KernelTensors::spell(const Extent& extent) {
  return extent.is_fixed() ? std::to_string(extent.present()) : add_size(extent.size());
}

Expr KernelTensors::address(const Expr& expr) {
  return rewrite(expr, [&](const Expr& node) {
    if (node->op != Op::Load) return node;
    return load(add(node->id), node->type,
                {offset_of(node->operands, program_.tensors[node->id].strides)});
  });
}

Expr KernelTensors::output_offset(const Indices& indices) const {
  return offset_of(indices, program_.tensors[output_].strides);
}

Expr KernelTensors::output_row(const Expr& offset) const {
  const TensorSlot& slot = program_.tensors[output_];
  return offset / slot.strides[0] % slot.shape[0];
}

}  // namespace ocellus::opencl
