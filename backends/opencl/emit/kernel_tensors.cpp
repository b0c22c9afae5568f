#include "backends/opencl/emit/kernel_tensors.h"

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

int64_t KernelTensors::size(int number) const {
  const auto* id = std::get_if<TensorId>(&arguments_[number]);
  return element_count(id != nullptr ? program_.tensors[*id].shape
                                     : std::get<PackedConstant>(arguments_[number]).shape);
}

Expr KernelTensors::address(const Expr& expr) {
  return rewrite(expr, [&](const Expr& node) {
    if (node->op != Op::Load) return node;
    return load(add(node->id), node->type,
                {weighted_sum(node->operands, program_.tensors[node->id].strides)});
  });
}

Expr KernelTensors::output_offset(const Indices& indices) const {
  return weighted_sum(indices, program_.tensors[output_].strides);
}

}  // namespace ocellus::opencl
