#pragma once

#include <mutex>

#include "backends/opencl/execute/staging_buffer.h"

namespace ocellus::opencl {

/// The staging buffers of a plan: one for each run that is under way, and a few spare ones.
class StagingPool {
 public:
  StagingPool(Context& context, bool has_status) : context_(context), has_status_(has_status) {}

  /// One that is not busy, of at least this size. It is latest() until the next call.
  StagingBuffer& find_free(int64_t bytes);
  StagingBuffer& latest() const { return *latest_; }
  /// Ends a staging buffer's being busy, and may free it. Any thread may call this.
  void release(StagingBuffer& staging);

 private:
  Context& context_;
  bool has_status_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<StagingBuffer>> buffers_;
  StagingBuffer* latest_ = nullptr;
};

}  // namespace ocellus::opencl
