#include <ocellus/media/video_writer.h>

#include <cmath>
#include <condition_variable>
#include <deque>
#include <thread>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/sinks/recording.h"
#include "runtime/media/sources/source_access.h"

namespace ocellus::media {
namespace {

/// Enough to ride out a key frame, and 50 MB at 4K.
constexpr size_t kMostWaitingPictures = 4;
/// It admits seconds since 1970, and keeps ticks well within 64 bits.
constexpr double kLatestFrameTime = 1e11;

}  // namespace

struct VideoWriter::State {
  State(const std::filesystem::path& path, std::shared_ptr<Tap> tap) : name(path.string()) {
    const av::Log::Scope scope(log);
    recording.emplace(path, std::move(tap), log);
    thread = std::thread([this] { work(); });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    try {
      if (!was_failure_thrown) finish();
    } catch (const std::exception& error) {
      log_warning(error.what());
    }
    if (thread.joinable()) thread.join();
  }

  void throw_failure() {
    if (!failure) return;
    was_failure_thrown = true;
    std::rethrow_exception(failure);
  }

  void push(TimedPicture picture) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return waiting.size() < kMostWaitingPictures || failure; });
    throw_failure();
    if (is_finishing) fail(ErrorCode::InvalidInput, "{}: the video has been finished", name);
    waiting.push_back(std::move(picture));
    changed.notify_all();
  }

  /// Nothing once the video is to be finished.
  std::optional<TimedPicture> pop() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return !waiting.empty() || is_finishing; });
    if (waiting.empty()) return std::nullopt;
    TimedPicture picture = std::move(waiting.front());
    waiting.pop_front();
    changed.notify_all();
    return picture;
  }

  void work() {
    const av::Log::Scope scope(log);
    try {
      in_context(name, [&] {
        while (std::optional<TimedPicture> picture = pop()) recording->add(std::move(*picture));
        recording->finish();
      });
      recording.reset();
    } catch (...) {
      recording.reset();
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
      changed.notify_all();
    }
  }

  void finish() {
    {
      const std::lock_guard lock(mutex);
      is_finishing = true;
    }
    changed.notify_all();
    std::call_once(joined, [&] { thread.join(); });
    throw_failure();
  }

  std::string name;
  av::Log log;
  std::optional<Recording> recording;  ///< The thread's alone.
  std::thread thread;
  std::once_flag joined;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<TimedPicture> waiting;
  bool is_finishing = false;
  std::exception_ptr failure;
  std::atomic<bool> was_failure_thrown = false;
};

bool is_video_name(const std::filesystem::path& path) {
  return find_container_format(path) != nullptr;
}

VideoWriter::VideoWriter(const std::filesystem::path& path)
    : state_(std::make_unique<State>(path, nullptr)) {}

VideoWriter::VideoWriter(const std::filesystem::path& path, Source& source)
    : state_(std::make_unique<State>(path, SourceAccess::tap(source))) {}

VideoWriter::VideoWriter(VideoWriter&&) noexcept = default;
VideoWriter& VideoWriter::operator=(VideoWriter&&) noexcept = default;
VideoWriter::~VideoWriter() = default;

void VideoWriter::write(const Frame& frame) {
  state_->push(in_context(state_->name, [&] {
    if (!(std::abs(frame.time) <= kLatestFrameTime))
      fail(ErrorCode::InvalidInput, "a frame's time is {}, which is no time in seconds",
           frame.time);
    return TimedPicture{to_av_frame(frame), frame.time, frame.number, frame.widening};
  }));
}

void VideoWriter::finish() { state_->finish(); }

}  // namespace ocellus::media
