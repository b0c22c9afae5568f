#pragma once

#include "backends/opencl/driver/context.h"
#include "backends/output_memory.h"

namespace ocellus::opencl {

/// The large inputs and outputs of one run that kernels use where they lie on the host. It needs a
/// context that works_in_host_memory(), and kernels that take a tensor at any address.
class HostLoans {
 public:
  struct Loan {
    size_t port;
    TensorView tensor;  ///< It keeps its memory alive, unless that is the caller's.
    cl::Buffer buffer;
    std::optional<Tensor> result;  ///< Of an output.
  };

  HostLoans() = default;
  /// With `takes_feeds`, the caller leaves the feeds alone until the run has ended.
  HostLoans(Context& context, OutputMemory& memory, const Layout& layout,
            const std::vector<Feed>& feeds, const std::vector<Sink>& sinks, bool takes_feeds);

  /// Null if that port goes through the staging buffer, or stays on the device.
  const Loan* find(size_t port) const;
  const std::vector<Loan>& all() const { return loans_; }

 private:
  std::vector<Loan> loans_;
};

}  // namespace ocellus::opencl
