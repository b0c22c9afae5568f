#pragma once

#include <functional>

#include "backends/opencl/driver/context.h"
#include "backends/opencl/link/compiled_plan.h"

namespace ocellus::opencl {

/// The stages of a plan's persistent kernels and their counters, on the device:
/// link/stage_format.h.
class StageTable {
 public:
  /// Where a stage finds one of its tensors.
  struct Address {
    cl_uint buffer = 0;
    int64_t offset = 0;  ///< That of a tensor in the pool comes with the layout.
    int64_t bytes_to_fetch = 0;
  };

  explicit StageTable(Context& context) : context_(context) {}

  static size_t words_for(const Launch& launch);
  /// Where the next stage will start.
  cl_uint end() const { return static_cast<cl_uint>(words_.size()); }
  /// The launch must outlive the table.
  void add(const Launch& launch, const std::vector<Address>& tensors);
  /// After the last stage.
  void allocate(size_t workers);
  void apply(const Layout& layout);
  /// When each stage last ended, in nanoseconds that wrap, by the word at which the stage starts.
  std::vector<cl_uint> read_clocks(const cl::CommandQueue& queue) const;

  const cl::Buffer& table() const { return table_; }
  const cl::Buffer& counters() const { return counters_; }
  /// A word for a launch whose status nobody reads.
  Place spare_word() const;

 private:
  void upload(const cl::Buffer& buffer, const std::vector<cl_uint>& words) const;

  Context& context_;
  std::vector<const Launch*> launches_;
  std::vector<cl_uint> words_;
  cl::Buffer table_;
  cl::Buffer counters_;
};

}  // namespace ocellus::opencl
