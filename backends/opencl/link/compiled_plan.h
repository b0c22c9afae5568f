// All that it takes to run a plan on a device, as plain data. It can be stored, and read back by
// another process.
#pragma once

#include "backends/describe_plan.h"
#include "backends/layout.h"
#include "backends/opencl/emit/kernel.h"

namespace ocellus::opencl {

/// Where a kernel's argument lies.
struct Binding {
  enum class Kind : std::uint8_t { Port, Pool, OwnConstant, SharedConstant };

  Kind kind = Kind::Port;
  size_t index = 0;  ///< Into the CompiledPlan's list of that kind.
};

/// What the persistent kernel is told of a stage: link/stage_format.h.
struct Stage {
  int function = 0;
  int order = 0;  ///< Bits of StageOrder.
};

/// The kernels of one or more primitives, as the device is given them.
struct Launch {
  std::string name;  ///< Of its entry point.
  Formula groups = 0;
  int64_t group_size = 1;
  int64_t local_bytes = 0;
  std::vector<Binding> arguments;
  std::vector<Formula> sizes;
  /// The entry point takes some buffers, then each argument's offset, then the sizes. This is each
  /// argument's buffer.
  std::vector<int> buffers;
  /// Set if the persistent kernel runs it. It then has one kernel.
  std::optional<Stage> stage;
  KernelDescription description;
  /// The arguments whose buffers it takes as images too, after the sizes, with their types.
  std::vector<std::pair<size_t, DataType>> images;
  size_t piece = 0;  ///< That has its entry point.
};

/// One of a plan's programs: link/pieces.h.
struct Piece {
  std::string source;
  bool patches_ptx = false;        ///< As driver/patch_ptx.h describes.
  int64_t persistent_buffers = 0;  ///< That its persistent kernel takes, if it has one.
};

/// A tensor that constants are packed from: one of the model's, or one that was folded from them.
struct ConstantSource {
  Tensor elements;
  Hash hash;  ///< Of its bytes.
};

struct CompiledPlan : MemoryPlan {
  std::vector<Piece> pieces;
  std::vector<Launch> launches;
  /// Whether it has a GPU's persistent kernels, which report if they give up waiting.
  bool has_work_queue = false;
  /// Whether its inputs and outputs need be aligned only for their elements.
  bool takes_loose_ports = false;
  // The loads in these name positions in `sources`. The plan's own are small, and must all lie in
  // one buffer. The others lie wherever another plan of the session has put them.
  std::vector<PackedConstant> own_constants;
  std::vector<PackedConstant> shared_constants;
  std::vector<ConstantSource> sources;
  /// By their numbers, the launches that stand for a user's function on the host, and have no
  /// piece. A plan that has any cannot be stored.
  std::map<size_t, std::shared_ptr<const CallSite>> host_calls;
};

}  // namespace ocellus::opencl
