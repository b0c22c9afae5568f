#pragma once

#include "backends/backend.h"
#include "backends/opencl/driver/loop_watch.h"
#include "backends/opencl/execute/constants.h"
#include "backends/opencl/execute/pace.h"
#include "backends/opencl/execute/stage_table.h"

namespace ocellus::opencl {

/// Memory for a pool, which only ever grows. A pool holds nothing between runs, and a queue runs
/// one plan at a time, so plans can share it.
struct PoolBuffer {
  cl::Buffer buffer;
  int64_t bytes = 0;
};

/// A plan's pool, constants and kernels. A run needs a layout, and a place for each port.
class Launcher {
 public:
  /// `programs` has one for each of the plan's pieces.
  Launcher(Context& context, Constants& constants, const CompiledPlan& plan,
           std::span<const cl::Program> programs,
           const std::shared_ptr<PoolBuffer>& shared = nullptr);

  /// Runs that are enqueued already keep the layout that they had.
  void apply(const Layout& layout);
  /// Whether another plan has replaced the pool's buffer since, so that this one holds the old one.
  bool has_stale_pool() const;
  /// Sets only the arguments that change.
  void bind(size_t port, const Place& place);
  /// The word that a run sets if it gave up waiting, in a plan that has a work queue.
  void bind_status(const Place& place) { bind(slots_.size() - 1, place); }
  /// Gives the count of launches. Sets `last` only if the run's last command is one whole launch.
  int64_t enqueue_all(const cl::CommandQueue& queue, cl::Event* last = nullptr);
  /// One of the plan's launches, even if it is a stage. With an event it is never split.
  void enqueue_one(const cl::CommandQueue& queue, size_t kernel, cl::Event* event = nullptr);
  /// Runs on a profiling queue, and gives `times` the start and duration of each of those.
  void time_kernels(const cl::CommandQueue& queue, RunTimes& times);
  const cl::Buffer& pool_buffer(size_t number) const { return pool_[number]->buffer; }
  size_t launches() const { return entries_.size(); }

 private:
  /// A kernel object, and the plan's launches that it runs: several if it is persistent.
  struct Entry {
    cl::Kernel kernel;
    size_t items = 1;
    size_t group_size = 1;
    size_t first = 0;
    size_t end = 0;
    Pace pace;
    std::vector<int64_t> sizes;  ///< Those that the pace is for, or a host call's numbers.
    /// If set, a user's function runs in place of a kernel.
    std::shared_ptr<const CallSite> host_call;
  };
  /// An entry, and the positions of a tensor's buffer and offset among its arguments.
  struct Use {
    size_t entry;
    cl_uint buffer;
    cl_uint offset;
    /// If it takes the buffer as an image too: that position, and the type.
    std::optional<std::pair<cl_uint, DataType>> image;
  };
  /// A place that may change.
  struct Slot {
    Place place;
    std::vector<Use> uses;
  };
  /// A place that is for good, or else the number of a slot.
  using Location = std::variant<Place, size_t>;

  bool is_persistent(const Entry& entry) const { return launches_[entry.first].stage.has_value(); }
  Location locate(const Binding& binding) const;
  void set(const Use& use, const Location& location);
  const cl::Image1DBuffer& image_of(const cl::Buffer& buffer, DataType type);
  void add_entry(const cl::Program& program, size_t launch);
  /// Takes as many launches from `first` on as one persistent kernel can, and gives their buffers.
  std::vector<Location> add_persistent(const CompiledPlan& plan, const cl::Program& program,
                                       size_t first);
  /// Adds the tensor's buffer to `buffers` if it is new.
  StageTable::Address address_of(const CompiledPlan& plan, const Binding& binding,
                                 std::vector<Location>& buffers) const;
  void call_host(const cl::CommandQueue& queue, const Entry& entry, cl::Event* event = nullptr);
  void set_stages(Entry& entry, size_t first, size_t end);

  Context& context_;
  std::vector<Launch> launches_;
  size_t ports_;
  size_t pool_tensors_;
  bool has_work_queue_;
  bool has_host_calls_;
  size_t workers_;
  int64_t launches_between_flushes_;
  std::vector<ResidentConstant> own_constants_;
  std::vector<ResidentConstant> shared_constants_;
  std::vector<std::shared_ptr<PoolBuffer>> pool_;
  std::map<std::pair<cl_mem, DataType>, cl::Image1DBuffer> images_;
  std::vector<Entry> entries_;
  /// The ports, the pool's tensors, the pool's buffers, and the status.
  std::vector<Slot> slots_;
  StageTable stages_;
  std::optional<LoopWatch> loop_watch_;
  /// For each launch and for their end, how many of the table's words lie before it.
  std::vector<cl_uint> words_before_ = {0};
};

}  // namespace ocellus::opencl
