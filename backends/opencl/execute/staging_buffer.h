#pragma once

#include "backends/backend.h"
#include "backends/opencl/execute/host_loans.h"

namespace ocellus::opencl {

/// All the inputs and outputs of one run in one buffer, so that each way takes one transfer.
///
/// Where the host and the device share memory, the buffer is mapped between runs, unless the
/// context works_in_host_memory(). Elsewhere it has a pinned twin on the host.
class StagingBuffer {
 public:
  StagingBuffer(Context& context, int64_t bytes, bool has_status);
  StagingBuffer(const StagingBuffer&) = delete;
  StagingBuffer& operator=(const StagingBuffer&) = delete;
  ~StagingBuffer();

  int64_t bytes() const { return bytes_; }
  const cl::Buffer& buffer() const { return buffer_; }

  /// Enqueues the transfer of those feeds that lie on the host. It has read them when it returns,
  /// unless they are pinned. `sent` becomes the last command, if `queue` has any.
  void send(const cl::CommandQueue& queue, std::span<const PortPlace> ports,
            const std::vector<Feed>& feeds, cl::Event* sent);
  void send_zeros();
  /// Lets kernels use the buffer, with the last run's inputs. Those that were lent must still be
  /// alive.
  void make_resident();
  /// Enqueues the transfer of the outputs that go to the host, and of the status. The event says
  /// when they are there. `after` is null, or has the one event that ends the computing.
  cl::Event fetch(const cl::CommandQueue& queue, const Layout& layout,
                  const std::vector<Sink>& sinks, OutputMemory& memory,
                  const std::vector<cl::Event>* after);
  /// Throws if the status says that the run gave up.
  Results unpack(const Layout& layout, const std::vector<Sink>& sinks);

  /// The ports of the present run that pass the buffer by.
  HostLoans loans;
  /// Whether a run that has not been waited for is using it.
  std::atomic<bool> is_busy = false;

 private:
  std::byte* host();
  void hand_to_device();
  void send_in_pieces(const cl::CommandQueue& queue, Bytes bytes, int64_t offset);
  /// Where the byte at `offset` has been fetched to.
  std::byte* fetched(int64_t offset) const;

  Context& context_;
  int64_t bytes_;
  bool has_status_;
  cl::Buffer buffer_;
  bool stays_mapped_;
  std::shared_ptr<std::byte> twin_;
  std::byte* mapped_ = nullptr;
  /// The last run's inputs that were lent, by their offsets. They own nothing.
  std::vector<std::pair<int64_t, TensorView>> unsent_;
  /// If set, the outputs are fetched here and not to the twin, from this offset on.
  std::shared_ptr<std::byte> block_;
  int64_t block_offset_ = 0;
};

}  // namespace ocellus::opencl
