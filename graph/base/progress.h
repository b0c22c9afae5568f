// Telling a user what a long call is waiting for. The library says what it is doing, and a program
// that has a user shows that.
#pragma once

#include <chrono>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ocellus {

class ProgressDisplay;

/// While it lives, this thread's caller is waiting for `name`, such as "compiling kernels". On a
/// thread without a ProgressDisplay it does nothing, so work in the background is never shown.
class Activity {
 public:
  explicit Activity(std::string_view name);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  /// How far it has come.
  void note(std::string detail);
  void count(std::size_t done, std::size_t total);

 private:
  friend class ProgressDisplay;

  std::string_view name_;
  std::string detail_;
  ProgressDisplay* display_;
};

/// While it lives, a wait of this thread that outlasts `patience` is shown: on a terminal as a line
/// that is rewritten and then erased, and elsewhere as one plain line. Activities that follow each
/// other closely are one wait.
class ProgressDisplay {
 public:
  using Clock = std::chrono::steady_clock;

  explicit ProgressDisplay(std::string_view program, std::FILE* file = stderr,
                           Clock::duration patience = std::chrono::seconds(2));
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  /// Brings this thread's display up to date, if it has one.
  static void update();
  /// The program that this thread's display names, if it has one.
  static std::optional<std::string_view> program();

 private:
  friend class Activity;

  void begin(const Activity& activity);
  void end();
  void show();
  void write(const std::string& text) const;

  std::string_view program_;
  std::FILE* file_;
  Clock::duration patience_;
  ProgressDisplay* outer_;
  std::vector<const Activity*> activities_;  ///< The outermost first.
  Clock::time_point started_;
  Clock::time_point ended_ = Clock::time_point::min();
  Clock::time_point next_showing_;
  bool has_open_line_ = false;
};

/// Throws Stopped if this thread's CallLimits say so, and else shows its progress. Code that may
/// use a driver calls safe_point(), which does this too.
void poll_caller();

}  // namespace ocellus
