// A kernel family: one way to run a kind of primitive, with the schedules that it can take.
#pragma once

#include <limits>

#include "backends/opencl/driver/target.h"
#include "backends/opencl/schedule/kernel_schedule.h"
#include "graph/primitives/program.h"

namespace ocellus::opencl {

struct Kernel;

/// One primitive of a planned program, on one device.
struct Work {
  const Program& program;
  const Primitive& primitive;
  const Target& target;
};

/// Whether its operands are of a type that the device's tensor cores take.
inline bool is_on_tensor_cores(const Work& work) {
  const Capabilities& device = work.target.device;
  const Contract* contract = work.primitive.contract();
  return contract != nullptr && contract->depths_in_word() == 4
             ? device.has_mma()
             : device.has_tensor_cores && work.primitive.takes_halves();
}

/// The cost of a schedule that has no estimate. It ranks behind all that have one.
constexpr double kUnestimated = std::numeric_limits<double>::infinity();

struct Offer {
  /// Families that apply to the same work give it in the same unit, such as a core's cycles.
  double cost = kUnestimated;
  Parameters parameters;
};

struct Family {
  std::string_view name;
  bool (*applies)(const Work& work);
  /// Up to `count` schedules within the target's limits, the likeliest to be the fastest first.
  std::vector<Offer> (*offer)(const Work& work, size_t count);
  /// The parameters are those of an offer for the same primitive, perhaps on more or fewer cores.
  Kernel (*emit)(const Work& work, const Parameters& parameters);
};

/// Every family, as kernels/families.cpp lists them. At equal cost the earlier is taken.
std::span<const Family* const> families();

}  // namespace ocellus::opencl
