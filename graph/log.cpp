#include "graph/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

namespace ocellus {
namespace {

spdlog::logger& logger() {
  // Outside spdlog's registry, which is the application's; never destroyed, for static Sessions.
  static spdlog::logger& instance = *[] {
    auto* made = new spdlog::logger("ocellus", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    const char* level = std::getenv("OCELLUS_LOG");
    made->set_level(spdlog::level::from_str(level != nullptr ? level : "off"));
    return made;
  }();
  return instance;
}

}  // namespace

void log_debug(std::string_view message) { logger().log(spdlog::level::debug, message); }
void log_info(std::string_view message) { logger().log(spdlog::level::info, message); }
void log_warning(std::string_view message) { logger().log(spdlog::level::warn, message); }

}  // namespace ocellus
