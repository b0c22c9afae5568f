#include "backends/opencl/execute/stage_table.h"

#include "backends/opencl/link/stage_format.h"

namespace ocellus::opencl {

size_t StageTable::words_for(const Launch& launch) {
  return kStageTensors + kTensorWords * launch.arguments.size() + launch.sizes.size();
}

void StageTable::add(const Launch& launch, const std::vector<Address>& tensors) {
  launches_.push_back(&launch);
  const size_t start = words_.size();
  words_.resize(start + words_for(launch));
  cl_uint* stage = &words_[start];
  stage[kStageLength] = words_for(launch);
  stage[kStageCase] = launch.stage.value().function;
  stage[kStageOrder] = launch.stage.value().order;
  stage[kStageTensorCount] = tensors.size();
  cl_uint* word = stage + kStageTensors;
  for (const auto& [buffer, offset, bytes_to_fetch] : tensors) {
    *word++ = buffer;
    *word++ = offset / kPoolAlignment;
    *word++ = ceil_div(bytes_to_fetch, kFetchedLineBytes);
  }
}

void StageTable::allocate(size_t workers) {
  // A CPU has counters for each stage and worker; a GPU has a few, and then its clocks.
  const std::vector<cl_uint> zeros(std::max(kCounterWords * (1 + launches_.size() * (workers + 1)),
                                            kFirstClockWord + words_.size()));
  table_ = context_.allocate(static_cast<int64_t>(words_.size() * sizeof(cl_uint)));
  counters_ = context_.allocate(static_cast<int64_t>(zeros.size() * sizeof(cl_uint)));
  upload(counters_, zeros);
}

void StageTable::apply(const Layout& layout) {
  if (launches_.empty()) return;
  cl_uint* word = words_.data();
  for (const Launch* launch : launches_) {
    word[kStageGroups] = layout[launch->groups];
    word += kStageTensors;
    for (const Binding& binding : launch->arguments) {
      if (binding.kind == Binding::Kind::Pool)
        word[1] = layout.pool.placements[binding.index].offset / kPoolAlignment;
      word += kTensorWords;
    }
    for (const Formula size : launch->sizes) *word++ = layout[size];
  }
  upload(table_, words_);
}

std::vector<cl_uint> StageTable::read_clocks(const cl::CommandQueue& queue) const {
  std::vector<cl_uint> clocks(words_.size());
  check(queue.enqueueReadBuffer(counters_, CL_TRUE, kFirstClockWord * sizeof(cl_uint),
                                clocks.size() * sizeof(cl_uint), clocks.data()),
        "download a table");
  return clocks;
}

Place StageTable::spare_word() const {
  return {counters_, 2 * kCounterWords * static_cast<int64_t>(sizeof(cl_uint))};
}

void StageTable::upload(const cl::Buffer& buffer, const std::vector<cl_uint>& words) const {
  check(context_.queue().enqueueWriteBuffer(buffer, CL_TRUE, 0, words.size() * sizeof(cl_uint),
                                            words.data()),
        "upload a table");
}

}  // namespace ocellus::opencl
