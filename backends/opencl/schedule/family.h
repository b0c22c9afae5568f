// A kernel family: one way to run a kind of primitive, with the schedules that it can take.
#pragma once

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
  const Contraction* contraction = work.primitive.contraction();
  return contraction != nullptr && contraction->depths_in_word() == 4
             ? device.ptx.has_mma()
             : device.ptx.has_tensor_cores && work.primitive.takes_halves();
}

/// How much a candidate is wanted. An earlier one wins, whatever the estimates say.
enum class Preference : std::uint8_t {
  Forced,     ///< The session names its family. Only choose.cpp gives this.
  Favourite,  ///< The target favours its family, and the layer suits that.
  Usual,
  Fallback,   ///< It runs any layer, but a specialised family does better.
  Reluctant,  ///< It can run the layer, but was made for other shapes or devices.
};

/// A schedule that a family proposes.
struct Candidate {
  Parameters parameters;
  Preference preference = Preference::Usual;
  /// The estimated time, in cycles of a compute unit. Nothing if the family has no cost model.
  std::optional<double> cycles;
};

struct Family {
  std::string_view name;
  bool (*applies)(const Work& work);
  /// Up to `count` schedules within the target's limits, the likeliest to be the fastest first.
  std::vector<Candidate> (*candidates)(const Work& work, size_t count);
  /// The parameters are those of a candidate for the same primitive, perhaps on more or fewer
  /// cores.
  Kernel (*emit)(const Work& work, const Parameters& parameters);
  /// If set: what else it can run, once the self-check has left no family that applies.
  bool (*stands_in)(const Work& work) = nullptr;
};

/// Every family, as kernels/families.cpp lists them. Of equal candidates the earlier is taken.
std::span<const Family* const> families();

}  // namespace ocellus::opencl
