#include "backends/opencl/link/linkage.h"

namespace ocellus::opencl {
namespace {

/// Each plan has its own copy of the constants up to this size, and shares the others.
constexpr int64_t kSmallConstantBytes = 256 << 10;
/// Every device allocates twice this at once.
constexpr int64_t kMostSmallBytes = 64 << 20;

bool small_constants_fit(const Program& program, const std::vector<Kernel>& kernels) {
  int64_t total = 0;
  for (const Kernel& kernel : kernels) {
    for (const Argument& argument : kernel.arguments) {
      const int64_t bytes = constant_bytes(program, argument).value_or(0);
      total += bytes <= kSmallConstantBytes ? round_up(bytes, 256) : 0;
    }
  }
  return total <= kMostSmallBytes;
}

}  // namespace

Linkage::Linkage(const Plan& planned, const std::vector<Kernel>& emitted, const Target& device,
                 const GraphDigest& digest)
    : plan(planned),
      kernels(emitted),
      target(device),
      binder_(plan, digest, result, formulas),
      // Each buffer among its arguments can add a tenth to the time of a launch on a GPU.
      shares_buffers_(!target.has_cpu_style() && plan.pool.buffers.size() <= 1 &&
                      small_constants_fit(plan.program, kernels)) {}

Binding Linkage::bind(const Argument& argument) {
  return binder_.bind(argument, shares_buffers_ ? kSmallConstantBytes : -1);
}

bool Linkage::shares_buffer(Binding::Kind kind) const {
  return shares_buffers_ && (kind == Binding::Kind::Pool || kind == Binding::Kind::OwnConstant);
}

DataType Linkage::type_of(const Argument& argument) const {
  const auto* id = std::get_if<TensorId>(&argument);
  return id != nullptr ? plan.program.tensors[*id].type : std::get<PackedConstant>(argument).type;
}

}  // namespace ocellus::opencl
