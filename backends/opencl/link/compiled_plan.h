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
};

/// A tensor that constants are packed from: one of the model's, or one that was folded from them.
struct ConstantSource {
  Tensor elements;
  Hash hash;  ///< Of its bytes.
};

struct CompiledPlan : MemoryPlan {
  std::string source;
  bool patches_ptx = false;  ///< As driver/patch_ptx.h describes.
  std::vector<Launch> launches;
  int64_t persistent_buffers = 0;  ///< That the persistent kernel takes, if there is one.
  bool has_work_queue = false;  ///< Whether that is a GPU's, which reports if it gives up waiting.
  // The loads in these name positions in `sources`. The plan's own are small, and must all lie in
  // one buffer. The others lie wherever another plan of the session has put them.
  std::vector<PackedConstant> own_constants;
  std::vector<PackedConstant> shared_constants;
  std::vector<ConstantSource> sources;
};

}  // namespace ocellus::opencl
