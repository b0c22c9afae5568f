#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace ocellus {

enum class LogLevel : std::uint8_t { Debug, Info, Warning };

using LogSink = std::function<void(LogLevel, std::string_view message)>;

/// Sends the messages of `least` and above to `sink`, from whichever thread has one. It holds for
/// the whole process. An empty sink restores the default: standard error, if OCELLUS_LOG is set.
void set_log_sink(LogSink sink, LogLevel least = LogLevel::Info);

}  // namespace ocellus
