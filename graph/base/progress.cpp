#include "graph/base/progress.h"

#include <fmt/core.h>

#include <utility>

#include "graph/base/call_limits.h"
#include "graph/base/system/file.h"

namespace ocellus {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{200};
/// Between two activities of one wait, as while the next region is planned.
constexpr std::chrono::seconds kLongestPause{1};
constexpr std::string_view kEraseLine = "\r\x1b[K";
/// A line that wraps cannot be erased.
constexpr std::size_t kTerminalColumns = 79;

thread_local ProgressDisplay* current_display = nullptr;

}  // namespace

Activity::Activity(std::string_view name) : name_(name), display_(current_display) {
  if (display_ != nullptr) display_->begin(*this);
}

Activity::~Activity() {
  if (display_ != nullptr) display_->end();
}

void Activity::note(std::string detail) {
  detail_ = std::move(detail);
  ProgressDisplay::update();
}

void Activity::count(std::size_t done, std::size_t total) {
  if (display_ != nullptr) note(fmt::format("{} of {}", done, total));
}

ProgressDisplay::ProgressDisplay(std::string_view program, std::FILE* file,
                                 Clock::duration patience)
    : program_(program),
      file_(file),
      patience_(patience),
      outer_(std::exchange(current_display, this)) {}

ProgressDisplay::~ProgressDisplay() { current_display = outer_; }

std::optional<std::string_view> ProgressDisplay::program() {
  return current_display != nullptr ? std::optional(current_display->program_) : std::nullopt;
}

void ProgressDisplay::update() {
  if (current_display != nullptr && !current_display->activities_.empty()) current_display->show();
}

void ProgressDisplay::begin(const Activity& activity) {
  if (const Clock::time_point now = Clock::now();
      activities_.empty() && now > ended_ + kLongestPause) {
    started_ = now;
    next_showing_ = now + patience_;
  }
  activities_.push_back(&activity);
}

void ProgressDisplay::end() {
  activities_.pop_back();
  if (!activities_.empty()) return;
  ended_ = Clock::now();
  if (std::exchange(has_open_line_, false)) write(std::string(kEraseLine));
}

void ProgressDisplay::show() {
  const Clock::time_point now = Clock::now();
  if (now < next_showing_) return;
  if (!os::is_terminal(file_)) {
    next_showing_ = Clock::time_point::max();
    write(fmt::format("{}: {}...\n", program_, activities_[0]->name_));
    return;
  }
  next_showing_ = now + kRedrawInterval;
  std::string line = fmt::format("{}, {} s", program_,
                                 std::chrono::floor<std::chrono::seconds>(now - started_).count());
  for (const Activity* activity : activities_) {
    line += fmt::format("{} {}", activity == activities_[0] ? ':' : ';', activity->name_);
    if (!activity->detail_.empty()) line += ", " + activity->detail_;
  }
  write(fmt::format("{}{}", kEraseLine, line.substr(0, kTerminalColumns)));
  has_open_line_ = true;
}

/// A closed or full file is no reason to end the call.
void ProgressDisplay::write(const std::string& text) const {
  std::fputs(text.c_str(), file_);
  std::fflush(file_);
}

void poll_caller() {
  CallLimits::check_not_stopped();
  ProgressDisplay::update();
}

}  // namespace ocellus
