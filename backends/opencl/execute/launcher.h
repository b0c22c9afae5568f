#pragma once

#include "backends/opencl/execute/constants.h"
#include "backends/opencl/execute/layout.h"

namespace ocellus::opencl {

/// A plan's pool, constants and kernels. A run needs a layout, and a place for each port.
class Launcher {
 public:
  Launcher(Context& context, Constants& constants, const CompiledPlan& plan,
           const cl::Program& program);

  /// Runs that are enqueued already keep the layout that they had. The pool only ever grows.
  void apply(const Layout& layout);
  /// Sets only the arguments that change.
  void bind(size_t port, const Place& place);
  void enqueue_all(const cl::CommandQueue& queue);
  /// One of the plan's launches, even if it is a step of a chain.
  void enqueue_one(const cl::CommandQueue& queue, size_t kernel, cl::Event* event = nullptr);
  size_t launches() const { return entries_.size(); }

 private:
  /// A kernel object, and the plan's launches that it runs: several in a chain.
  struct Entry {
    cl::Kernel kernel;
    size_t items = 1;
    size_t group_size = 1;
    cl_uint first = 0;
    cl_uint end = 0;
  };
  /// An entry, and the positions of a tensor's buffer and offset among its arguments.
  struct Use {
    size_t entry;
    cl_uint buffer;
    cl_uint offset;
  };
  /// A place that may change: a port, or what lies in the pool.
  struct Slot {
    Place place;
    std::vector<Use> uses;
  };
  /// A place that is for good, or else the number of a slot.
  using Location = std::variant<Place, size_t>;

  bool is_chain() const { return chain_table_() != nullptr; }
  Location locate(const Binding& binding) const;
  void set(const Use& use, const Location& location);
  void make_entries(const cl::Program& program);
  void make_chains(const CompiledPlan& plan, const cl::Program& program);
  void apply_to_entries(const Layout& layout);
  void apply_to_chains(const Layout& layout);

  Context& context_;
  std::vector<Launch> launches_;
  size_t ports_;
  std::vector<ResidentConstant> own_constants_;
  std::vector<ResidentConstant> shared_constants_;
  std::vector<cl::Buffer> pool_;
  std::vector<int64_t> pool_bytes_;
  std::vector<Entry> entries_;
  /// The ports, then the pool's tensors; for a chain, the pool's buffers.
  std::vector<Slot> slots_;
  std::vector<cl_uint> chain_words_;
  cl::Buffer chain_table_;
  cl::Buffer chain_counters_;
};

}  // namespace ocellus::opencl
