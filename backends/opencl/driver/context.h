#pragma once

#include <atomic>

#include "backends/opencl/driver/device.h"
#include "backends/opencl/driver/disk_cache.h"
#include "backends/opencl/driver/interop.h"
#include "backends/opencl/driver/launch_order.h"
#include "backends/opencl/driver/pinned_threads.h"
#include "backends/opencl/driver/process/jobs.h"

namespace ocellus::opencl {

/// PatchedPtx: as driver/patch_ptx.h describes.
enum class Build : std::uint8_t { Plain, PatchedPtx };

/// One program to build.
struct ProgramRequest {
  std::string source;
  Build how = Build::Plain;
  bool is_cached = true;
};

/// What a session's plans share: the device, its queues and the cache.
class Context {
 public:
  using OnProgress = std::function<void(const CompileProgress&)>;

  explicit Context(const SessionOptions& options);
  /// That of a compiler process, which does all work itself. `assembler_folder` is empty, or as
  /// redirect_assembler_cache was given it.
  Context(Device device, const SessionOptions& options, std::filesystem::path assembler_folder);

  const Device& device() const { return device_; }
  /// Whether the host and the device use the same memory, so that mapping a buffer copies nothing.
  bool shares_memory() const { return shares_memory_; }
  /// Whether, beyond that, a buffer that wrap() makes is the host's memory itself. Each side then
  /// sees what the other has written, with no map.
  bool works_in_host_memory() const { return works_in_host_memory_; }
  const cl::CommandQueue& queue() const { return queue_; }
  /// For transfers that overlap the kernels of other runs. On an application's queue none do.
  const cl::CommandQueue& upload_queue() { return side_queue(upload_queue_); }
  const cl::CommandQueue& download_queue() { return side_queue(download_queue_); }
  cl::CommandQueue make_profiling_queue() const;
  /// Every kernel must be enqueued through this.
  void launch(const cl::CommandQueue& queue, const cl::Kernel& kernel, const LaunchGrid& grid,
              cl::Event* event = nullptr) const;
  /// Waits for every queue, and ignores failures.
  void drain() const;
  /// As in SessionOptions.
  double max_launch_ms() const { return max_launch_ms_; }
  DiskCache& cache() { return cache_; }
  /// As PinnedThreads::start, and its review.
  void pin_threads() { threads_.start(device_, *context_); }
  void review_threads() { threads_.review(); }

  SessionCounters counters() const;
  SessionCounters& tally() { return counters_; }
  void count_wait() { ++waits_; }

  cl::Buffer allocate(int64_t bytes, cl_mem_flags flags = 0);
  /// The memory must outlive the buffer's last command.
  cl::Buffer wrap(Bytes memory, cl_mem_flags access) const;
  /// Each texel is four elements of f16 or f32.
  cl::Image1DBuffer view_as_image(const cl::Buffer& buffer, DataType type) const;
  std::byte* map(const cl::Buffer& buffer, int64_t bytes, cl_map_flags flags) const;
  DeviceTensor allocate_tensor(DataType type, const Shape& shape);
  /// Throws if the tensor belongs to another context.
  const BufferMemory& memory_of(const DeviceTensor& tensor) const;
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes);
  bool is_pinned(Bytes memory) const;

  /// Of `text` on this device and driver.
  Hash key_of(const std::string& text) const;
  /// From the cache, or else compiled side by side in compiler processes. Each is cached as soon as
  /// it is built, and is ready to launch. `on_progress` counts those that had to be compiled.
  std::vector<cl::Program> programs_for(std::span<const ProgramRequest> requests,
                                        const OnProgress& on_progress);
  cl::Program program_for(const ProgramRequest& request) {
    return programs_for({&request, 1}, {})[0];
  }
  /// Nothing unless the cache has them all.
  std::optional<std::vector<cl::Program>> cached_programs(std::span<const ProgramRequest> requests);
  /// In compiler processes, or on this thread if there are none. The counters do not see them.
  void run_jobs(const Task& task, std::span<const std::string> inputs, const JobDone& on_done);

  static const Task kBuildTask;

 private:
  struct Pinned {
    std::weak_ptr<std::byte> owner;
    Bytes bytes;
  };

  JobSetting job_setting() const { return {device_, schedule_, max_launch_ms_}; }
  bool uses_cache(const ProgramRequest& request) const {
    return request.is_cached && cache_.is_enabled() && !is_in_job_;
  }
  std::optional<cl::Program> find_program(const ProgramRequest& request);
  /// Nothing if the driver refuses the binary.
  std::optional<cl::Program> load(std::string_view binary) const;
  std::vector<cl::Program> compile_all(std::span<const ProgramRequest* const> requests,
                                       const OnProgress& on_progress);
  /// On this thread. It gives the binary too, if that is wanted.
  std::pair<cl::Program, std::string> compile(const ProgramRequest& request,
                                              bool wants_binary) const;
  void build(const cl::Program& program) const;
  std::string binary_of(const cl::Program& program) const;
  bool probe_host_memory() const;
  const cl::CommandQueue& side_queue(cl::CommandQueue& queue);

  Device device_;
  std::shared_ptr<cl::Context> context_;
  bool has_foreign_queue_;
  bool shares_memory_;
  bool works_in_host_memory_ = false;
  cl::CommandQueue queue_;
  Schedule schedule_;
  double max_launch_ms_;
  cl::CommandQueue upload_queue_;
  cl::CommandQueue download_queue_;
  std::string build_options_;
  DiskCache cache_;
  std::optional<LaunchOrder> launch_order_;  ///< Where the driver needs one.
  PinnedThreads threads_;
  std::filesystem::path assembler_folder_;
  bool is_in_job_ = true;  ///< What a job needs is compiled on its own thread, and not cached.
  std::vector<Pinned> pinned_;
  SessionCounters counters_;
  std::atomic<int64_t> waits_ = 0;
};

}  // namespace ocellus::opencl
