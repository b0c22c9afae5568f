// What the backends share whose "device" is the host's own memory.
#pragma once

#include "backends/backend.h"
#include "backends/output_memory.h"

namespace ocellus {

class BackendInHostMemory : public Backend {
 public:
  SessionCounters counters() const override { return {}; }
  int64_t max_buffer_bytes() const override { return INT64_MAX; }

  DeviceTensor allocate_tensor(DataType type, const Shape& shape) override;
  DeviceTensor view(const DeviceTensor& whole, int64_t offset, DataType type,
                    const Shape& shape) override;
  void upload(const TensorView& from, const DeviceTensor& to) override;
  Tensor download(const DeviceTensor& tensor) override;
  void copy(const DeviceTensor& from, const DeviceTensor& to) override;
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) override;

  TuneProgress tune(const std::vector<Plan>& plans, const TuneOptions& options) override;
};

/// Without a copy. A tensor on the device must be one of such a backend.
TensorView elements_of(const Feed& feed);

/// Where an output is to be written, and what the run then gives for it.
struct HostOutput {
  std::byte* data = nullptr;
  std::optional<Tensor> result;
};
HostOutput output_for(const Sink& sink, DataType type, const Shape& shape, OutputMemory& memory);

/// Whether it is dense, aligned for its type, and apart from all that is `written`.
bool can_use_in_place(const TensorView& tensor,
                      std::span<const std::span<const std::byte>> written);

}  // namespace ocellus
