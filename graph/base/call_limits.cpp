#include "graph/base/call_limits.h"

#include <algorithm>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

thread_local const CallLimits* current_limits = nullptr;

}  // namespace

CallLimits::CallLimits(std::int64_t threads, std::function<bool()> should_stop)
    : threads_(threads),
      should_stop_(std::move(should_stop)),
      outer_(std::exchange(current_limits, this)) {}

CallLimits::~CallLimits() { current_limits = outer_; }

std::int64_t CallLimits::threads(std::int64_t wanted) {
  const bool is_limited = current_limits != nullptr && current_limits->threads_ > 0;
  return is_limited ? std::min(wanted, current_limits->threads_) : wanted;
}

void CallLimits::check_not_stopped() {
  if (current_limits != nullptr && current_limits->should_stop_ && current_limits->should_stop_())
    fail(ErrorCode::Device, "the run was stopped: its options have the terminate flag set");
}

}  // namespace ocellus
