// From a planned program to OpenCL C. Nothing in this folder calls OpenCL.
#pragma once

#include "backends/backend.h"
#include "backends/opencl/driver/target.h"
#include "graph/primitives/program.h"

namespace ocellus::opencl {

/// A constant laid out for one schedule: `value` at each point of `shape`.
struct PackedConstant {
  DataType type;
  Shape shape;
  Expr value;
};

/// Passed to the kernel as a buffer, and an offset in units of kPoolAlignment.
using Argument = std::variant<TensorId, PackedConstant>;

/// Nothing unless it is a constant.
std::optional<int64_t> constant_bytes(const Program& program, const Argument& argument);

struct Kernel {
  /// Defines the function NAME(run), and names all else through NAME too, so equal layers have
  /// equal text.
  std::string source;
  std::vector<Argument> arguments;  ///< The output comes first.
  int64_t groups = 1;
  int64_t group_size = 1;
  std::string schedule;  ///< In words, for --plan.
  /// Whether the items of a work-group work together, so that it must have just that size.
  bool needs_own_group = false;
  int64_t local_bytes = 0;
  /// In a larger work-group, each run of this many items must still lie together: a warp.
  int64_t granule = 1;
};

/// The kernels of one or more primitives, as the device is given them.
struct Launch {
  std::string name;
  std::vector<Argument> arguments;
  int64_t groups = 1;
  int64_t group_size = 1;
  KernelDescription description;
  int chain_case = 0;
  /// The entry point takes some buffers, and then each argument's offset. This is each one's
  /// buffer.
  std::vector<int> buffers;
};

/// Words from one counter of kernels/chain.cl to the next: a cache line.
constexpr int64_t kChainCounterWords = 16;

struct GeneratedProgram {
  std::string source;
  std::vector<Launch> launches;
  // If these are set, the launches are steps of the one kernel "chain".
  int64_t chain_buffers = 0;
  int64_t chain_workers = 0;
  /// The constants of up to this many bytes must all lie in one buffer.
  int64_t small_constant_bytes = -1;
};

/// The rank of the schedule to take for a Contract, given its kernel under the first.
using ScheduleChoice = std::function<size_t(const Kernel& usual)>;

GeneratedProgram generate_program(const Program& program, const Target& target,
                                  const ScheduleChoice& tuned = {});
/// From one kernel for each primitive.
GeneratedProgram link_kernels(const Program& program, const std::vector<Kernel>& kernels,
                              const Target& target);

// One for each kind of primitive.
Kernel generate_map(const Program& program, const Primitive& primitive, const Target& target);
/// Under `count` of its schedules, from rank `first`; fewer if there are no more.
std::vector<Kernel> generate_contracts(const Program& program, const Primitive& primitive,
                                       const Target& target, size_t first, size_t count);
Kernel generate_recurrence(const Program& program, const Primitive& primitive,
                           const Target& target);
Kernel generate_pyramid_level(const Program& program, const Primitive& primitive,
                              const Target& target);
Kernel generate_selection(const Program& program, const Primitive& primitive, const Target& target);

}  // namespace ocellus::opencl
