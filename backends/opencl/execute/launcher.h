#pragma once

#include "backends/opencl/driver/context.h"
#include "backends/opencl/emit/generate.h"

namespace ocellus::opencl {

/// Where a kernel's argument lies for good, or else the number of an input or output, whose place
/// may change from run to run.
using Location = std::variant<Place, size_t>;

/// A program's kernels with their arguments set.
class Launcher {
 public:
  /// `locations` has one list for each of the generated program's kernels.
  Launcher(Context& context, const GeneratedProgram& generated, const cl::Program& program,
           const std::vector<std::vector<Location>>& locations, size_t slots);

  /// Sets only the arguments that change.
  void bind(size_t slot, const Place& place);
  void enqueue_all(const cl::CommandQueue& queue);
  /// One of the generated program's kernels.
  void enqueue_one(const cl::CommandQueue& queue, size_t kernel, cl::Event* event = nullptr);
  size_t launches() const { return launches_.size(); }

 private:
  struct Bound {
    cl::Kernel kernel;
    size_t items = 1;
    size_t group_size = 1;
    // The generated kernels that it runs: several in a chain.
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
  void make_chains(Context& context, const GeneratedProgram& generated, const cl::Program& program,
                   const std::vector<std::vector<Location>>& locations);

  std::vector<Bound> launches_;
  std::vector<Slot> slots_;
  cl::Buffer chain_table_;
  cl::Buffer chain_counters_;
};

}  // namespace ocellus::opencl
