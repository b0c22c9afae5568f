// FFmpeg's failures and its log, neither of which goes to standard error.
#pragma once

#include <cstdarg>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/media/ffmpeg/api.h"

namespace ocellus::media::av {

/// Keeps the errors that FFmpeg logs for one source or writer. They and its warnings also go to
/// the library's log, at the level of debugging.
class Log {
 public:
  /// `scrub` takes the secrets out of each line, before anything else sees it.
  explicit Log(std::function<std::string(std::string_view)> scrub = {});
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  /// While it lives, what FFmpeg logs on this thread goes to `log`.
  class Scope {
   public:
    explicit Scope(Log& log);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Log* outer_;
  };

  /// Also takes what the codec's own threads log. Call it before the codec is opened.
  void follow(AVCodecContext& codec) { codec.opaque = this; }
  /// The first and the last error since the previous call. Empty if there was none.
  std::string take_errors();

  using Callback = void (*)(void*, int, const char*, std::va_list);
  /// FFmpeg has one callback for the whole process. If the application has loaded the same FFmpeg,
  /// the lines that belong to no Log are its own, and are printed as FFmpeg would print them.
  static Callback callback(bool is_shared);

 private:
  /// Whether the line belongs to a Log.
  static bool deliver(void* object, int level, const char* format, std::va_list arguments);
  void add(int level, std::string_view line);

  std::function<std::string(std::string_view)> scrub_;
  std::mutex mutex_;
  std::string first_error_;
  std::string last_error_;
};

/// The words for a negative status, and the errors of this thread's Log, which it takes.
std::string describe(int status);

/// Gives `status` unless it is negative. `action` completes "FFmpeg cannot ...".
int check(int status, std::string_view action);

}  // namespace ocellus::media::av
