#pragma once

#include <map>

#include "backends/opencl/device.h"
#include "backends/opencl/program_cache.h"

namespace ocellus::opencl {

/// A built program. One from source goes into the cache once it has run.
struct BuiltProgram {
  cl::Program handle;
  Hash key;
  bool from_source = false;
};

/// What a session's plans share: the device, its queue, the program cache and the weights.
class Context {
 public:
  explicit Context(const SessionOptions& options);

  const Device& device() const { return device_; }
  const cl::CommandQueue& queue() const { return queue_; }
  cl::CommandQueue make_profiling_queue() const;
  const SessionCounters& counters() const { return counters_; }

  cl::Buffer allocate(int64_t bytes);
  /// Equal contents share one buffer, for as long as some plan holds it.
  std::shared_ptr<cl::Buffer> upload_constant(Bytes contents);

  std::optional<BuiltProgram> load_program(const std::string& source);
  BuiltProgram compile_program(const std::string& source);
  void cache_program(const BuiltProgram& program) const;

 private:
  Hash key_of(const std::string& source) const;

  Device device_;
  std::shared_ptr<cl::Context> context_;
  cl::CommandQueue queue_;
  std::string build_options_;
  ProgramCache cache_;
  std::map<Hash, std::weak_ptr<cl::Buffer>> constants_;
  SessionCounters counters_;
};

}  // namespace ocellus::opencl
