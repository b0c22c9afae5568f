// A driver that can be made to misbehave. Its functions stand in front of the OpenCL loader's, for
// the whole test program, and pass every call on unless they are told otherwise here.
#pragma once

#include <atomic>
#include <functional>
#include <string>

namespace ocellus::testing {

struct TestDriver {
  /// The call of this function fails once `calls_left` others have gone through.
  std::string_view failing_function;
  std::atomic<int> calls_left = -1;
  /// To buffers, programs, kernels, queues and events.
  std::atomic<long> references = 0;
  /// If not 0, the most items in a work-group of a kernel that has local memory.
  size_t items_with_local_memory = 0;
  /// If set, it may change each program's source.
  std::function<void(std::string&)> edit_source;
};

inline TestDriver driver;

}  // namespace ocellus::testing
