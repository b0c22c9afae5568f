#include "backends/opencl/execute/host_loans.h"

#include <algorithm>

#include "backends/in_host_memory.h"

namespace ocellus::opencl {
namespace {

/// A smaller tensor is copied in less time than the driver takes to make a buffer of it.
constexpr int64_t kLeastLentBytes = 32 << 10;

}  // namespace

HostLoans::HostLoans(Context& context, OutputMemory& memory, const Layout& layout,
                     const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                     bool takes_feeds) {
  // Kernels assume that what they write is nothing else that they use.
  std::vector<Bytes> written;
  for (size_t port = feeds.size(); port < layout.ports.size(); ++port) {
    const PortPlace& place = layout.ports[port];
    const Sink& sink = sinks[port - feeds.size()];
    if (place.bytes < kLeastLentBytes || std::holds_alternative<DeviceTensor>(sink)) continue;
    const auto [data, result] = output_for(sink, place.type, place.shape, memory);
    if (!can_use_in_place(result.value(), written)) continue;
    written.push_back(result->bytes());
    loans_.push_back({port, *result, context.wrap(written.back(), CL_MEM_READ_WRITE), result});
  }
  for (size_t port = 0; takes_feeds && port < feeds.size(); ++port) {
    const auto* view = std::get_if<TensorView>(&feeds[port]);
    if (view != nullptr && layout.ports[port].bytes >= kLeastLentBytes &&
        can_use_in_place(*view, written))
      loans_.push_back({port, *view, context.wrap(view->bytes(), CL_MEM_READ_ONLY)});
  }
}

const HostLoans::Loan* HostLoans::find(size_t port) const {
  const auto found = std::ranges::find(loans_, port, &Loan::port);
  return found != loans_.end() ? &*found : nullptr;
}

}  // namespace ocellus::opencl
