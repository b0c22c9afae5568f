// A driver that can be made to misbehave. Its functions stand in front of the OpenCL loader's, for
// the whole test program, and pass every call on unless they are told otherwise here.
// A compiler process does not know what they were told. So meanwhile the device has a vendor's
// number that no such process finds, and the calling thread compiles.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

namespace ocellus::testing {

struct TestDriver {
  /// The call of this function fails once `calls_left` others have gone through.
  std::string_view failing_function;
  std::atomic<int> calls_left = -1;
  /// How many calls in a row then fail, and with what. The status is CL_OUT_OF_RESOURCES.
  int failures = 1;
  int failing_status = -5;
  /// The bytes to give for these queries about any device or platform, in place of the real ones.
  std::map<unsigned, std::string> answers;
  bool lists_no_devices = false;
  /// To buffers, programs, kernels, queues and events.
  std::atomic<long> references = 0;
  /// If not 0, the most items in a work-group of a kernel that has local memory.
  size_t items_with_local_memory = 0;
  /// If set, it may change each program's source.
  std::function<void(std::string&)> edit_source;
  /// If set, it is called once the driver has given the size of a program's binary.
  std::function<void()> after_sizing_binary;
};

inline TestDriver driver;

/// A compiler process that starts with this variable crashes in the function that it names.
constexpr const char* kFatalCallVariable = "OCELLUS_TEST_FATAL_CALL";

/// The driver never finishes with a program of this source.
constexpr const char* kEndlessSource = "// Endless.";

/// While it lives the driver describes another device. The real one still runs the kernels.
class PretendedDevice {
 public:
  PretendedDevice(const std::string& platform, const std::string& name);
  PretendedDevice(const PretendedDevice&) = delete;
  PretendedDevice& operator=(const PretendedDevice&) = delete;
  ~PretendedDevice();

  static void answer_text(unsigned query, const std::string& text) {
    driver.answers[query] = text + '\0';
  }
  template <class Value>
  static void answer(unsigned query, const Value& value) {
    driver.answers[query].assign(reinterpret_cast<const char*>(&value), sizeof value);
  }
};

}  // namespace ocellus::testing
