#include "backends/opencl/emit/generate.h"

#include "graph/base/fail.h"

namespace ocellus::opencl {
namespace {

Kernel generate_kernel(const Program& program, const Primitive& primitive, const Target& target,
                       const ScheduleChoice& tuned) {
  if (primitive.is_map()) return generate_map(program, primitive, target);
  if (primitive.contract() != nullptr) {
    const Kernel usual = generate_contracts(program, primitive, target, 0, 1).at(0);
    const size_t rank = tuned ? tuned(usual) : 0;
    if (rank == 0) return usual;
    const std::vector<Kernel> chosen = generate_contracts(program, primitive, target, rank, 1);
    return chosen.empty() ? usual : chosen[0];
  }
  if (std::holds_alternative<Recurrence>(primitive.kind))
    return generate_recurrence(program, primitive, target);
  if (std::holds_alternative<Selection>(primitive.kind))
    return generate_selection(program, primitive, target);
  return generate_pyramid_level(program, primitive, target);
}

}  // namespace

std::optional<int64_t> constant_bytes(const Program& program, const Argument& argument) {
  if (const auto* packed = std::get_if<PackedConstant>(&argument))
    return element_count(packed->shape) * static_cast<int64_t>(size_of(packed->type));
  const TensorSlot& slot = program.tensors[std::get<TensorId>(argument)];
  return slot.role == Role::Constant ? std::optional(slot.bytes()) : std::nullopt;
}

GeneratedProgram generate_program(const Program& program, const Target& target,
                                  const ScheduleChoice& tuned) {
  std::vector<Kernel> kernels;
  for (const Primitive& primitive : program.primitives) {
    const Kernel& kernel = kernels.emplace_back(generate_kernel(program, primitive, target, tuned));
    if (!target.has_f64 && kernel.source.find("double") != std::string::npos) {
      fail(ErrorCode::Unsupported, "the model computes in f64, which this device does not have");
    }
  }
  return link_kernels(program, kernels, target);
}

}  // namespace ocellus::opencl
