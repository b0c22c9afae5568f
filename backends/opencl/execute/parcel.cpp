#include "backends/opencl/execute/parcel.h"

#include <algorithm>
#include <cstring>

namespace ocellus::opencl {
namespace {

constexpr cl_map_flags kReadAndWrite = CL_MAP_READ | CL_MAP_WRITE;

/// Bytes of the parcel, and where they lie on the host.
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

Parcel::Parcel(Context& context, int64_t bytes)
    : context_(context),
      bytes_(std::max<int64_t>(bytes, 1)),
      buffer_(context.allocate(bytes_, context.shares_memory() ? CL_MEM_ALLOC_HOST_PTR : 0)),
      twin_(context.shares_memory() ? nullptr : context.allocate_pinned(bytes_)) {
  host();
}

Parcel::~Parcel() {
  if (mapped_ == nullptr) return;
  context_.queue().enqueueUnmapMemObject(buffer_, mapped_);
  context_.queue().finish();
}

std::byte* Parcel::host() {
  if (twin_) return twin_.get();
  if (mapped_ == nullptr) mapped_ = context_.map(buffer_, bytes_, kReadAndWrite);
  return mapped_;
}

void Parcel::hand_to_device() {
  if (mapped_ == nullptr) return;
  check(context_.queue().enqueueUnmapMemObject(buffer_, mapped_), "upload the inputs");
  mapped_ = nullptr;
}

void Parcel::send_zeros() {
  std::memset(host(), 0, bytes_);
  if (!twin_) return hand_to_device();
  check(context_.queue().enqueueWriteBuffer(buffer_, CL_TRUE, 0, bytes_, twin_.get()),
        "clear the inputs");
}

void Parcel::send(const cl::CommandQueue& queue, std::span<const PortPlace> ports,
                  const std::vector<Feed>& feeds, cl::Event* sent) {
  // The first is what was copied to the twin. It goes first, as it may span the others.
  std::vector<Stretch> stretches(1);
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto* view = std::get_if<TensorView>(&feeds[i]);
    if (view == nullptr || ports[i].bytes == 0) continue;
    if (!twin_ || !view->strides().empty() || !context_.is_pinned(view->bytes())) {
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
}

cl::Event Parcel::fetch(const cl::CommandQueue& queue, std::span<const PortPlace> ports,
                        const std::vector<Sink>& sinks, const std::vector<cl::Event>* after) {
  Stretch wanted;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!std::holds_alternative<DeviceTensor>(sinks[i])) wanted.extend_to(ports[i]);
  }
  cl::Event done;
  cl_int status = CL_SUCCESS;
  if (!twin_) {
    mapped_ = static_cast<std::byte*>(
        queue.enqueueMapBuffer(buffer_, CL_FALSE, kReadAndWrite, 0, bytes_, after, &done, &status));
  } else if (wanted.bytes > 0) {
    status = queue.enqueueReadBuffer(buffer_, CL_FALSE, wanted.offset, wanted.bytes,
                                     twin_.get() + wanted.offset, after, &done);
  } else {
    status = queue.enqueueMarkerWithWaitList(after, &done);
  }
  check(status, "download the outputs");
  if (wanted.bytes > 0) ++context_.tally().downloads;
  return done;
}

Results Parcel::unpack(std::span<const PortPlace> ports, const std::vector<Sink>& sinks) const {
  Results results(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const PortPlace& port = ports[i];
    const TensorView view(port.type, (twin_ ? twin_.get() : mapped_) + port.offset, port.shape);
    if (const auto* memory = std::get_if<std::span<std::byte>>(&sinks[i])) {
      copy_densely(view, memory->data());
      results[i] = borrow({port.type, memory->data(), port.shape});
    } else if (std::holds_alternative<std::monostate>(sinks[i])) {
      results[i] = Tensor(view);
    }
  }
  return results;
}

}  // namespace ocellus::opencl
