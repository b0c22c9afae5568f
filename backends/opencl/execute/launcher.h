#pragma once

#include "backends/opencl/execute/constants.h"

namespace ocellus::opencl {

/// Where an argument lies for good, or else the number of a port, whose place may change from run
/// to run.
using Location = std::variant<Place, size_t>;

/// A plan's pool, constants and kernels, with every argument set but the ports.
class Launcher {
 public:
  Launcher(Context& context, Constants& constants, const CompiledPlan& plan,
           const cl::Program& program);

  /// Sets only the arguments that change.
  void bind(size_t port, const Place& place);
  void enqueue_all(const cl::CommandQueue& queue);
  /// One of the plan's launches, even if it is a step of a chain.
  void enqueue_one(const cl::CommandQueue& queue, size_t kernel, cl::Event* event = nullptr);
  size_t launches() const { return launches_.size(); }

 private:
  /// For each launch.
  using Locations = std::vector<std::vector<Location>>;

  struct Bound {
    cl::Kernel kernel;
    size_t items = 1;
    size_t group_size = 1;
    // The plan's launches that it runs: several in a chain.
    cl_uint first = 0;
    cl_uint end = 0;
  };
  /// A launch, and the positions of a tensor's buffer and offset among its arguments.
  struct Use {
    size_t launch;
    cl_uint buffer;
    cl_uint offset;
  };
  struct Slot {
    Place place;
    std::vector<Use> uses;
  };

  void set(const Use& use, const Location& location);
  Location locate(const Binding& binding) const;
  void make_chains(Context& context, const CompiledPlan& plan, const cl::Program& program,
                   const Locations& locations);

  std::vector<cl::Buffer> pool_;
  std::vector<ResidentConstant> own_constants_;
  std::vector<ResidentConstant> shared_constants_;
  std::vector<Bound> launches_;
  std::vector<Slot> slots_;
  cl::Buffer chain_table_;
  cl::Buffer chain_counters_;
};

}  // namespace ocellus::opencl
