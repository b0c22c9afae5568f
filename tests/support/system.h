// What tests need of the system beyond graph/base/system. linux/ and windows/ each have it all.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "graph/base/system/file.h"

namespace ocellus::testing {

#ifdef _WIN32
constexpr bool kIsWindows = true;
#else
constexpr bool kIsWindows = false;
#endif

/// Each followed by those below it.
std::vector<int> processes_below();
bool is_any_process_paused();
void kill_process(int number);

/// Ends the process as a bad pointer does. `kCrashWords` are in the report of that.
void crash();
constexpr const char* kCrashWords =
    kIsWindows ? "crashed with exception 0xc0000005" : "crashed with signal 11";

/// The loader's function of that name, which the test driver hides.
void* real_opencl_function(const char* name);

/// That malloc has given out.
std::int64_t heap_bytes();

/// So many bytes, followed by a page that faults.
std::shared_ptr<std::byte> bytes_before_guard(std::int64_t bytes);

/// A pipe with a name, and its writing end.
class NamedPipe {
 public:
  explicit NamedPipe(const std::filesystem::path& folder);

  const std::string& name() const { return name_; }
  /// A reader must have opened it.
  void write(std::string_view bytes);
  void close() { end_ = os::File(); }

 private:
  std::string name_;
  os::File end_;
};

}  // namespace ocellus::testing
