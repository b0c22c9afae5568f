// The OpenCL C of one primitive under one schedule. Nothing in this folder calls OpenCL.
#pragma once

#include "backends/opencl/schedule/launch_bounds.h"

namespace ocellus::opencl {

/// The items that run as one, on a device that has PTX.
constexpr int64_t kWarp = 32;

/// A constant laid out for one schedule: `value` at each point of `shape`.
struct PackedConstant {
  DataType type = DataType::F32;
  Shape shape;
  Expr value;

  int64_t bytes() const { return element_count(shape) * static_cast<int64_t>(size_of(type)); }
};

/// Passed to the kernel as a buffer, and an offset in units of kPoolAlignment.
using Argument = std::variant<TensorId, PackedConstant>;

/// What a kernel asks of its program and its launch. It is recorded while the kernel is written.
struct Needs {
  bool doubles = false;
  /// The .cl files whose functions it calls, in the order in which they must be read.
  std::vector<std::string_view> helpers;
  int64_t local_bytes = 0;
  int64_t group_size = 1;
  /// Whether the items of a work-group work together, so that it must have just that size.
  bool own_group = false;
  /// In a larger work-group, each run of this many items must still lie together: a warp.
  int64_t granule = 1;
  /// Whether it has instructions that are patched into the PTX. Its local memory may then be
  /// larger.
  bool patches_ptx = false;
  /// If not 0, what its items may have in a launch of its own. It needs patched PTX.
  int64_t most_registers = 0;
  /// Whether its body has AWAIT_INPUTS ahead of all that another kernel may write or read.
  bool awaits_inputs = false;
  /// The arguments that it takes as images too, after its sizes.
  std::set<int> images;
  /// Whether on a CPU it has inline assembly, which PoCL 6 takes only outside an entry point.
  bool has_host_assembly = false;
  /// An argument that it writes to, besides its output: the flags of a RangeWatch.
  std::optional<int> flags_argument;
  /// Whether its work-group must be one sub-group.
  bool is_sub_group = false;

  /// Whether its entry point has more than buffers and numbers, and so serves no other kernel.
  bool has_own_entry() const { return !images.empty() || is_sub_group; }

  void add_helper(std::string_view file);
  /// Makes room for the local memory of another kernel in the same entry point.
  void add_memory(const Needs& other);
};

/// The statement that gives an entry point its `scratch`, if it needs any.
std::string declare_scratch(const Needs& needs);

struct Kernel {
  /// Defines the function NAME(run), and names all else through NAME too, so equal layers have
  /// equal text.
  std::string source;
  std::vector<Argument> arguments;  ///< The output comes first.
  /// What it takes after those: expressions of run-time sizes, which the host computes.
  std::vector<Expr> sizes;
  Extent groups = 1;
  Needs needs;
  std::string description;  ///< Its schedule in words, for --plan.
  LaunchBounds bounds;      ///< That it was scheduled for.
};

Kernel emit_kernel(const Work& work, const KernelSchedule& schedule);
/// From one schedule for each primitive.
std::vector<Kernel> emit_kernels(const Program& program, const Target& target,
                                 const std::vector<KernelSchedule>& schedules);

}  // namespace ocellus::opencl
