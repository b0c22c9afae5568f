#include "graph/base/log.h"

// GCC 14 sees a fault that is not there, in how fmt 9 copies one letter.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#pragma GCC diagnostic pop

#include <ocellus/log.h>
#include <mutex>

#include "graph/base/system/environment.h"
#include "graph/base/system/threads.h"

namespace ocellus {
namespace {

spdlog::logger& logger() {
  // Outside spdlog's registry, which is the application's; never destroyed, for static Sessions.
  static spdlog::logger& instance = *[] {
    auto* made = new spdlog::logger("ocellus", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made->set_level(spdlog::level::from_str(os::variable("OCELLUS_LOG").value_or("off")));
    return made;
  }();
  return instance;
}

struct Route {
  std::mutex mutex;  ///< For the logger too.
  LogSink sink;
  LogLevel least = LogLevel::Info;
};

Route& route() {
  static Route& instance = *new Route;
  return instance;
}

/// A session's background thread may be logging when another thread forks.
[[maybe_unused]] const bool kKeepsLogUsableInChild = os::on_fork(
    [] { route().mutex.lock(); }, [] { route().mutex.unlock(); }, [] { route().mutex.unlock(); });

void log(LogLevel level, spdlog::level::level_enum own_level, std::string_view message) {
  std::unique_lock lock(route().mutex);
  if (!route().sink) return logger().log(own_level, message);
  const LogSink sink = route().sink;
  const LogLevel least = route().least;
  lock.unlock();
  if (level >= least) sink(level, message);
}

}  // namespace

void set_log_sink(LogSink sink, LogLevel least) {
  const std::lock_guard lock(route().mutex);
  route().sink = std::move(sink);
  route().least = least;
}

void log_debug(std::string_view message) { log(LogLevel::Debug, spdlog::level::debug, message); }
void log_info(std::string_view message) { log(LogLevel::Info, spdlog::level::info, message); }
void log_warning(std::string_view message) { log(LogLevel::Warning, spdlog::level::warn, message); }

}  // namespace ocellus
