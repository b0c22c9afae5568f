#include "backends/opencl/execute/staging_buffer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "graph/base/fail.h"
#include "graph/base/thread_pool.h"

namespace ocellus::opencl {
namespace {

constexpr cl_map_flags kReadAndWrite = CL_MAP_READ | CL_MAP_WRITE;
/// A larger input is copied to the twin in pieces, each of which is on its way meanwhile.
constexpr int64_t kLargeBytes = 1 << 20;

/// Bytes of the staging buffer, and where they lie on the host.
struct Stretch {
  int64_t offset = 0;
  int64_t bytes = 0;
  const std::byte* source = nullptr;

  void extend_to(const PortPlace& port) {
    if (bytes == 0) offset = port.offset;
    bytes = port.offset + port.bytes - offset;
  }
};

}  // namespace

StagingBuffer::StagingBuffer(Context& context, int64_t bytes, bool has_status)
    : context_(context),
      bytes_(std::max<int64_t>(bytes, 1)),
      has_status_(has_status),
      buffer_(context.allocate(bytes_, context.shares_memory() ? CL_MEM_ALLOC_HOST_PTR : 0)),
      stays_mapped_(context.works_in_host_memory()),
      twin_(context.shares_memory() ? nullptr : context.allocate_pinned(bytes_)) {
  host();
}

StagingBuffer::~StagingBuffer() {
  if (mapped_ == nullptr) return;
  context_.queue().enqueueUnmapMemObject(buffer_, mapped_);
  context_.queue().finish();
}

std::byte* StagingBuffer::host() {
  if (twin_) return twin_.get();
  if (mapped_ == nullptr) mapped_ = context_.map(buffer_, bytes_, kReadAndWrite);
  return mapped_;
}

void StagingBuffer::hand_to_device() {
  if (mapped_ == nullptr || stays_mapped_) return;
  check(context_.queue().enqueueUnmapMemObject(buffer_, mapped_), "upload the inputs");
  mapped_ = nullptr;
}

void StagingBuffer::make_resident() {
  if (loans.all().empty()) {
    for (const auto& [offset, view] : std::exchange(unsent_, {}))
      copy_densely(view, host() + offset);
  }
  hand_to_device();
}

void StagingBuffer::send_zeros() {
  std::memset(host(), 0, bytes_);
  if (!twin_) return hand_to_device();
  check(context_.queue().enqueueWriteBuffer(buffer_, CL_TRUE, 0, bytes_, twin_.get()),
        "clear the inputs");
}

void StagingBuffer::send_in_pieces(const cl::CommandQueue& queue, Bytes bytes, int64_t offset) {
  // One core copies more slowly than the bus transfers, so all take slices of the same piece. Each
  // transfer costs as much as 1 MB does, so there are few pieces.
  constexpr int64_t kSliceBytes = 256 << 10;
  const int64_t size = std::ssize(bytes);
  const int64_t piece = round_up(std::clamp<int64_t>(size / 4, 2 << 20, 8 << 20), kSliceBytes);
  std::byte* const copy = twin_.get() + offset;
  std::vector<std::atomic<int64_t>> copied(ceil_div(size, piece));
  parallel_for(ceil_div(size, kSliceBytes), kMostThreadsForMemory, [&](size_t number) {
    const int64_t start = static_cast<int64_t>(number) * kSliceBytes;
    const int64_t count = std::min(kSliceBytes, size - start);
    std::memcpy(copy + start, bytes.data() + start, count);
    const int64_t first = start / piece * piece;
    const int64_t whole = std::min(piece, size - first);
    if ((copied[start / piece] += count) < whole) return;
    check(queue.enqueueWriteBuffer(buffer_, CL_FALSE, offset + first, whole, copy + first),
          "upload the inputs");
    check(queue.flush(), "upload the inputs");
  });
}

void StagingBuffer::send(const cl::CommandQueue& queue, std::span<const PortPlace> ports,
                         const std::vector<Feed>& feeds, cl::Event* sent) {
  // The first is what was copied to the twin. It goes first, as it may span the others.
  std::vector<Stretch> stretches(1);
  std::vector<Stretch> large;
  unsent_.clear();
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto* view = std::get_if<TensorView>(&feeds[i]);
    if (view == nullptr || ports[i].bytes == 0) continue;
    if (loans.find(i) != nullptr) {
      unsent_.emplace_back(ports[i].offset, borrow(*view));
      stretches[0].extend_to(ports[i]);
      continue;
    }
    const bool is_dense = twin_ && view->strides().empty();
    if (!is_dense || !context_.is_pinned(view->bytes())) {
      if (is_dense && ports[i].bytes > kLargeBytes) {
        large.push_back({ports[i].offset, ports[i].bytes, view->bytes().data()});
        continue;
      }
      copy_densely(*view, host() + ports[i].offset);
      stretches[0].extend_to(ports[i]);
      continue;
    }
    const Stretch& last = stretches.back();
    if (last.source == nullptr || last.offset + last.bytes != ports[i].offset ||
        last.source + last.bytes != view->bytes().data()) {
      stretches.push_back({.source = view->bytes().data()});
    }
    stretches.back().extend_to(ports[i]);
  }
  hand_to_device();
  for (const auto& [offset, bytes, source] : stretches) {
    if (bytes == 0) continue;
    ++context_.tally().uploads;
    if (!twin_) continue;
    check(
        queue.enqueueWriteBuffer(buffer_, CL_FALSE, offset, bytes,
                                 source != nullptr ? source : twin_.get() + offset, nullptr, sent),
        "upload the inputs");
  }
  if (large.empty()) return;
  if (stretches[0].bytes == 0) ++context_.tally().uploads;
  for (const auto& [offset, bytes, source] : large)
    send_in_pieces(queue, {source, static_cast<size_t>(bytes)}, offset);
  if (sent != nullptr) check(queue.enqueueMarkerWithWaitList(nullptr, sent), "upload the inputs");
}

cl::Event StagingBuffer::fetch(const cl::CommandQueue& queue, const Layout& layout,
                               const std::vector<Sink>& sinks, OutputMemory& memory,
                               const std::vector<cl::Event>* after) {
  const auto ports = std::span(layout.ports).last(sinks.size());
  Stretch wanted;
  bool are_all_new = true;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!std::holds_alternative<DeviceTensor>(sinks[i])) wanted.extend_to(ports[i]);
    are_all_new = are_all_new && !std::holds_alternative<std::span<std::byte>>(sinks[i]);
  }
  if (wanted.bytes > 0) ++context_.tally().downloads;
  cl::Event done;
  if (stays_mapped_) {
    if (after != nullptr) return after->front();
    check(queue.enqueueMarkerWithWaitList(nullptr, &done), "order a run");
    return done;
  }
  if (!twin_) {
    cl_int status = CL_SUCCESS;
    mapped_ = static_cast<std::byte*>(
        queue.enqueueMapBuffer(buffer_, CL_FALSE, kReadAndWrite, 0, bytes_, after, &done, &status));
    check(status, "download the outputs");
    return done;
  }

  Stretch status = {layout.status_offset, has_status_ ? kPoolAlignment : 0};
  if (status.bytes > 0 && wanted.offset == status.offset + status.bytes) {
    wanted = {status.offset, status.bytes + wanted.bytes};
    status = {};
  }
  block_ = are_all_new ? memory.take(wanted.bytes) : nullptr;
  block_offset_ = wanted.offset;
  for (const Stretch& stretch : {status, wanted}) {
    if (stretch.bytes == 0) continue;
    check(queue.enqueueReadBuffer(buffer_, CL_FALSE, stretch.offset, stretch.bytes,
                                  fetched(stretch.offset), after, &done),
          "download the outputs");
  }
  if (done() == nullptr) check(queue.enqueueMarkerWithWaitList(after, &done), "order a run");
  return done;
}

std::byte* StagingBuffer::fetched(int64_t offset) const {
  if (block_ && offset >= block_offset_) return block_.get() + (offset - block_offset_);
  return (twin_ ? twin_.get() : mapped_) + offset;
}

Results StagingBuffer::unpack(const Layout& layout, const std::vector<Sink>& sinks) {
  cl_uint status = 0;
  if (has_status_) std::memcpy(&status, fetched(layout.status_offset), sizeof status);
  if (status != 0) {
    fail(ErrorCode::Device,
         "{} stopped making progress in a persistent kernel, so the run was given up. Turn those "
         "off to avoid this (--no-chains, or the session's option `chains`)",
         context_.device().info.name);
  }
  const auto ports = std::span(layout.ports).last(sinks.size());
  Results results(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const PortPlace& port = ports[i];
    if (std::holds_alternative<DeviceTensor>(sinks[i])) continue;
    if (const HostLoans::Loan* loan = loans.find(layout.ports.size() - ports.size() + i)) {
      results[i] = loan->result;
      continue;
    }
    const TensorView view(port.type, fetched(port.offset), port.shape);
    if (const auto* memory = std::get_if<std::span<std::byte>>(&sinks[i])) {
      copy_densely(view, memory->data());
      results[i] = borrow({port.type, memory->data(), port.shape});
    } else {
      results[i] = block_ ? Tensor(port.type, {block_, view.data()}, port.shape) : Tensor(view);
    }
  }
  block_ = nullptr;
  return results;
}

}  // namespace ocellus::opencl
