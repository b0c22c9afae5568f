// What a host program asks of the calls that one of its threads makes.
#pragma once

#include <cstdint>
#include <functional>

namespace ocellus {

/// While it lives, it applies to the library's calls on this thread.
class CallLimits {
 public:
  /// `threads` is 0 for no limit. `should_stop` may be empty.
  CallLimits(std::int64_t threads, std::function<bool()> should_stop);
  CallLimits(const CallLimits&) = delete;
  CallLimits& operator=(const CallLimits&) = delete;
  ~CallLimits();

  /// `wanted`, or as many threads as the caller allows. A plan keeps those that it is loaded with.
  static std::int64_t threads(std::int64_t wanted);
  /// Throws if the caller wants the call to end.
  static void check_not_stopped();

 private:
  std::int64_t threads_;
  std::function<bool()> should_stop_;
  const CallLimits* outer_;
};

}  // namespace ocellus
