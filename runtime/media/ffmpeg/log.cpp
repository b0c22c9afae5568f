#include "runtime/media/ffmpeg/log.h"

#include <array>
#include <cstdio>
#include <set>
#include <utility>

#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::media::av {
namespace {

thread_local Log* thread_log = nullptr;

/// Tells a codec's `opaque` that is a Log from one that is the application's.
struct LiveLogs {
  std::mutex mutex;
  std::set<const void*> all;
};

/// Never destroyed, since a codec's thread may log while the process exits.
LiveLogs& live_logs() {
  static auto* const logs = new LiveLogs;
  return *logs;
}

/// Each object that logs starts with a pointer to its class.
void* opaque_of_codec(void* object) {
  const AVClass* kind = object == nullptr ? nullptr : *static_cast<const AVClass**>(object);
  const bool is_codec = kind != nullptr && std::string_view(kind->class_name) == "AVCodecContext";
  return is_codec ? static_cast<AVCodecContext*>(object)->opaque : nullptr;
}

}  // namespace

Log::Log(std::function<std::string(std::string_view)> scrub) : scrub_(std::move(scrub)) {
  const std::lock_guard lock(live_logs().mutex);
  live_logs().all.insert(this);
}

Log::~Log() {
  const std::lock_guard lock(live_logs().mutex);
  live_logs().all.erase(this);
}

Log::Scope::Scope(Log& log) : outer_(std::exchange(thread_log, &log)) {}

Log::Scope::~Scope() { thread_log = outer_; }

std::string Log::take_errors() {
  const std::lock_guard lock(mutex_);
  const std::string first = std::exchange(first_error_, {});
  const std::string last = std::exchange(last_error_, {});
  return first == last ? last : first + "; " + last;
}

Log::Callback Log::callback(bool is_shared) {
  if (!is_shared) {
    return [](void* object, int level, const char* format, std::va_list arguments) {
      if (level <= AV_LOG_WARNING) deliver(object, level, format, arguments);
    };
  }
  return [](void* object, int level, const char* format, std::va_list arguments) {
    if (!deliver(object, level, format, arguments))
      av::av_log_default_callback(object, level, format, arguments);
  };
}

bool Log::deliver(void* object, int level, const char* format, std::va_list arguments) {
  Log* log = thread_log;
  if (log == nullptr) {
    // A Log outlives the codecs that it follows, so it stays valid after the lock.
    void* opaque = opaque_of_codec(object);
    const std::lock_guard lock(live_logs().mutex);
    if (!live_logs().all.contains(opaque)) return false;
    log = static_cast<Log*>(opaque);
  }
  if (level > AV_LOG_WARNING) return true;
  std::array<char, 1024> text{};
  const int length = std::vsnprintf(text.data(), text.size(), format, arguments);
  std::string_view line(text.data());
  // Half of a secret would not be recognised.
  if (length >= std::ssize(text)) line = line.substr(0, line.rfind(' ') + 1);
  try {
    log->add(level, line.substr(0, line.find_last_not_of(" .\r\n") + 1));
  } catch (...) {
    // Nothing may be thrown through FFmpeg's frames, and a line of its log is no reason to stop.
  }
  return true;
}

void Log::add(int level, std::string_view line) {
  if (line.empty()) return;
  const std::string shown = scrub_ ? scrub_(line) : std::string(line);
  log_debug("FFmpeg: " + shown);
  // FFmpeg says this when a reply that has no length ends, as it must, with its connection.
  if (level > AV_LOG_ERROR || line.ends_with(fmt::format("should be {}", UINT64_MAX))) return;
  const std::lock_guard lock(mutex_);
  last_error_ = shown;
  if (first_error_.empty()) first_error_ = shown;
}

std::string describe(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av::av_strerror(status, text.data(), text.size());
  const std::string errors = thread_log == nullptr ? "" : thread_log->take_errors();
  if (errors.find(text.data()) != std::string::npos) return errors;
  return errors.empty() ? text.data() : fmt::format("{} ({})", text.data(), errors);
}

int check(int status, std::string_view action) {
  if (status < 0) fail(ErrorCode::Io, "FFmpeg cannot {}: {}", action, describe(status));
  return status;
}

}  // namespace ocellus::media::av
