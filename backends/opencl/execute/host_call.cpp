#include "backends/opencl/execute/host_call.h"

#include "graph/interpreter/call_function.h"

namespace ocellus::opencl {

void call_on_host(Context& context, const cl::CommandQueue& queue, const CallSite& site,
                  const Shape& numbers, const std::vector<Place>& places) {
  const auto read = [&](size_t input, int64_t offset, std::span<std::byte> into) {
    const Place& from = places[1 + input];
    ++context.tally().downloads;
    context.count_wait();
    check(queue.enqueueReadBuffer(from.buffer, CL_TRUE, from.offset + offset, into.size(),
                                  into.data()),
          "download a tensor");
  };
  const auto write = [&](int64_t offset, Bytes from) {
    ++context.tally().uploads;
    check(queue.enqueueWriteBuffer(places[0].buffer, CL_TRUE, places[0].offset + offset,
                                   from.size(), from.data()),
          "upload a tensor");
  };
  call_function(site, numbers, {places.size() - 1, read, write});
}

}  // namespace ocellus::opencl
