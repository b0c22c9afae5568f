#include "backends/opencl/check/host_segment.h"

namespace ocellus::opencl {
namespace {

using Corner = std::array<size_t, 3>;

Tensor download(Context& context, const DeviceTensor& tensor) {
  const NewTensor copy = allocate(tensor.type(), tensor.shape());
  if (copy.tensor.size() == 0) return copy.tensor;
  const BufferMemory& memory = context.memory_of(tensor);
  check(context.queue().enqueueReadBufferRect(
            memory.place.buffer, CL_TRUE, Corner{static_cast<size_t>(memory.place.offset), 0, 0},
            Corner{}, Corner{memory.row_bytes, memory.rows, 1}, memory.pitch, 0, 0, 0, copy.data),
        "download a tensor");
  return copy.tensor;
}

void upload(Context& context, const Tensor& elements, const DeviceTensor& tensor) {
  if (elements.size() == 0) return;
  const BufferMemory& memory = context.memory_of(tensor);
  const Corner region{elements.bytes().size() / memory.rows, memory.rows, 1};
  check(context.queue().enqueueWriteBufferRect(
            memory.place.buffer, CL_TRUE, Corner{static_cast<size_t>(memory.place.offset), 0, 0},
            Corner{}, region, memory.pitch, 0, 0, 0, elements.data()),
        "upload a tensor");
}

class HostExecutable : public Executable {
 public:
  HostExecutable(Context& context, std::unique_ptr<Executable> reference)
      : context_(context), reference_(std::move(reference)) {}

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool overlaps) override {
    std::vector<Tensor> copies;
    std::vector<Feed> host_feeds = feeds;
    for (Feed& feed : host_feeds) {
      if (const auto* tensor = std::get_if<DeviceTensor>(&feed))
        feed = TensorView(copies.emplace_back(download(context_, *tensor)));
    }
    std::vector<Sink> host_sinks = sinks;
    for (Sink& sink : host_sinks) {
      if (std::holds_alternative<DeviceTensor>(sink)) sink = std::monostate();
    }
    auto run = std::make_unique<FinishedRun>();
    run->results = reference_->start(host_feeds, host_sinks, overlaps)->wait();
    for (size_t i = 0; i < sinks.size(); ++i) {
      const auto* tensor = std::get_if<DeviceTensor>(&sinks[i]);
      if (tensor == nullptr) continue;
      upload(context_, run->results[i].value(), *tensor);
      run->results[i].reset();
    }
    return run;
  }

  void run_resident() override { reference_->run_resident(); }
  RunTimes time_run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks) override {
    return reference_->time_run(feeds, sinks);
  }

 private:
  Context& context_;
  std::unique_ptr<Executable> reference_;
};

}  // namespace

CompiledSegment compile_for_host(Context& context, const Graph& graph, const SegmentKey& key) {
  CompiledSegment segment = compile_for_reference(graph, key);
  if (segment.executable)
    segment.executable = std::make_unique<HostExecutable>(context, std::move(segment.executable));
  return segment;
}

}  // namespace ocellus::opencl
