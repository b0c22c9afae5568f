// All that it takes to run a plan on a device, as plain data. It can be stored, and read back by
// another process.
#pragma once

#include "backends/describe_plan.h"
#include "backends/opencl/emit/kernel.h"

namespace ocellus::opencl {

/// An input or an output, and its part of the buffer that holds them all.
struct Port {
  DataType type = DataType::F32;
  Shape shape;
  int64_t offset = 0;
  int64_t bytes = 0;  ///< 0 for an input that no kernel reads.
};

/// Where a kernel's argument lies.
struct Binding {
  enum class Kind : std::uint8_t { Port, Pool, OwnConstant, SharedConstant };

  Kind kind = Kind::Port;
  size_t index = 0;    ///< Into the CompiledPlan's list of that kind.
  int64_t offset = 0;  ///< In a buffer of the pool.
};

/// The kernels of one or more primitives, as the device is given them.
struct Launch {
  std::string name;  ///< Of its entry point.
  int64_t groups = 1;
  int64_t group_size = 1;
  int64_t local_bytes = 0;
  std::vector<Binding> arguments;
  /// The entry point takes some buffers, and then each argument's offset. This is each one's
  /// buffer.
  std::vector<int> buffers;
  int chain_case = 0;
  KernelDescription description;
};

/// A tensor that constants are packed from: one of the model's, or one that was folded from them.
struct ConstantSource {
  Tensor elements;
  Hash hash;  ///< Of its bytes.
};

/// Words from one counter of emit/chain.cl to the next: a cache line.
constexpr int64_t kChainCounterWords = 16;

struct CompiledPlan {
  std::string source;
  std::vector<Launch> launches;
  /// If not 0, the launches are steps of the one entry point "chain", which takes this many
  /// buffers.
  int64_t chain_buffers = 0;
  std::vector<int64_t> pool;  ///< The size of each buffer.
  std::vector<Port> ports;    ///< The inputs, then the outputs.
  size_t input_count = 0;
  int64_t port_bytes = 0;  ///< Of the buffer that holds the ports.
  // The loads in these name positions in `sources`. The plan's own are small, and must all lie in
  // one buffer. The others lie wherever another plan of the session has put them.
  std::vector<PackedConstant> own_constants;
  std::vector<PackedConstant> shared_constants;
  std::vector<ConstantSource> sources;
};

}  // namespace ocellus::opencl
