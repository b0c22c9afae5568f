#include <ocellus/media/source.h>

#include <cmath>
#include <thread>

#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "graph/base/system/file.h"
#include "graph/base/system/machine.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/sources/addresses.h"
#include "runtime/media/sources/kinds.h"
#include "runtime/media/sources/picture_files.h"
#include "runtime/media/sources/raw_frames.h"
#include "runtime/media/sources/videos.h"

namespace ocellus::media {
namespace {

/// Each holds frames of its own, and more hardly decode faster.
constexpr int64_t kMostDecodingThreads = 8;

void check_source_options(const SourceOptions& options) {
  const auto expect = [](bool condition, std::string_view rule) {
    if (!condition) fail(ErrorCode::InvalidInput, "{}", rule);
  };
  expect(options.every >= 1, "'every' must be at least 1");
  expect(!options.rate || (*options.rate >= 1e-4 && *options.rate <= 1e6),
         "the frame rate must be from 0.0001 to 1000000");
  expect(options.reconnect_seconds >= 0, "the time to reconnect must not be negative");
  if (!options.size) return;
  expect(options.size->width > 0 && options.size->height > 0, "the frame size must be positive");
  check_picture_size(options.size->height, options.size->width);
}

/// An address whose scheme was left out or mistyped is looked for as a file, and is not found.
std::string name_to_show(const std::string& name) {
  if (is_address(name)) return masked_address(name);
  const size_t at = name.rfind('@');
  const size_t query = name.find('?');
  const bool has_login = at != name.npos && name.find(':') < at;
  const bool has_query = name.find('=', query) != name.npos || name.find(":/") != name.npos;
  std::error_code ignored;
  return (has_login || has_query) && !std::filesystem::exists(name, ignored) ? "***" : name;
}

void refuse_raw_options(const SourceOptions& options) {
  if (!options.format && !options.size) return;
  fail(ErrorCode::InvalidInput,
       "a video has its own format and size, so leave those out (--source and --frame-size); a "
       "file of raw frames has the extension .raw");
}

/// It waits for a pipe's first bytes.
Reader open_bytes(Reading& reading, const std::shared_ptr<ByteStream>& stream,
                  const std::string& name) {
  const SourceOptions& options = reading.options;
  if (stream->peek(1).empty()) fail(ErrorCode::Io, "the stream is empty");
  if (starts_as_y4m(*stream)) {
    const std::optional<RawFormat> format = take_y4m_header(*stream);
    return format ? open_raw_frames(reading, stream, *format) : open_video(reading, stream, name);
  }
  const bool is_unnamed = name == "-" || !stream->size();
  if (!has_raw_extension(name) && !is_unnamed) {
    refuse_raw_options(options);
    return open_video(reading, stream, name);
  }
  std::optional<PixelFormat> format = options.format ? options.format : format_by_extension(name);
  if (!format && options.usual.format != PixelFormat::Rgb) format = options.usual.format;
  if (format && options.size) return open_raw_frames(reading, stream, {*format, *options.size});
  const std::string advice =
      "there is no Y4M header, so say what format and size raw frames have, as in --source nv12 "
      "--frame-size 1920x1080";
  if (has_raw_extension(name) || options.format || options.size)
    fail(ErrorCode::InvalidInput, "{}", advice);
  try {
    return open_video(reading, stream, name);
  } catch (const Error& error) {
    fail(error.code(), "{}; {}", error.what(), advice);
  }
}

Reader open_reader(Reading& reading, const std::string& name) {
  const bool is_live = reading.options.live.value_or(false);
  if (is_address(name)) {
    const std::string address = checked_address(name);
    refuse_raw_options(reading.options);
    reading.feed.set_delivery(is_live ? Delivery::Newest : Delivery::Every);
    return open_address(reading, address);
  }
  if (const auto camera = camera_named(name)) {
    if (reading.options.live.value_or(true)) reading.feed.set_delivery(Delivery::Newest);
    return open_camera(reading, *camera);
  }
  if (is_live) reading.feed.set_delivery(Delivery::Played);
  std::error_code ignored;
  if (name != "-" && !os::is_stream(name) && std::filesystem::is_directory(name, ignored))
    return open_folder(reading, name);
  if (reading.name != name)
    fail(ErrorCode::Io, "there is no such file; an address starts with a scheme, such as rtsp://");
  if (kind_of_input(name) == InputKind::Picture) return open_picture(reading, name);
  const auto stream = std::make_shared<ByteStream>(name, [&reading] { reading.feed.check_open(); });
  if (stream->size()) return open_bytes(reading, stream, name);
  if (is_live) reading.feed.set_delivery(Delivery::Newest);
  return [&reading, stream, name] { open_bytes(reading, stream, name)(); };
}

void run_reader(Reading& reading, Reader reader) {
  std::exception_ptr failure;
  try {
    in_source(reading.name, reader);
  } catch (...) {
    failure = std::current_exception();
  }
  reader = nullptr;
  if (!reading.feed.is_closed()) {
    for (const auto& tap : reading.taps) tap->set_end(reading.end);
  }
  reading.feed.finish(failure);
}

}  // namespace

struct Source::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    // Nothing can interrupt the look-up of a host's name, so a thread that is in one ends alone.
    constexpr std::chrono::milliseconds kPatience(1000);
    reading->feed.close();
    reading->feed.set_listener({});
    reading->raw_buffers.set_allocator({});
    if (!thread.joinable()) return;
    reading->feed.wait_for_reader(kPatience) ? thread.join() : thread.detach();
  }

  Feed& started_feed() {
    const std::lock_guard lock(mutex);
    if (reader) {
      thread = std::thread([own = reading, read = std::exchange(reader, nullptr)]() mutable {
        run_reader(*own, std::exchange(read, nullptr));
      });
    }
    return reading->feed;
  }

  const std::shared_ptr<Reading> reading = std::make_shared<Reading>();
  std::mutex mutex;
  Reader reader;  ///< Until the thread takes it.
  std::thread thread;
};

Source::Source(const std::string& name, const SourceOptions& options)
    : state_(std::make_shared<State>()) {
  Reading& reading = *state_->reading;
  reading.name = name_to_show(name);
  reading.options = options;
  reading.threads = CallLimits::threads(std::min(usable_cores(), kMostDecodingThreads));
  state_->reader = in_source(reading.name, [&] {
    check_source_options(options);
    return open_reader(reading, name);
  });
}

Source::Source(Source&&) noexcept = default;
Source& Source::operator=(Source&&) noexcept = default;
Source::~Source() = default;

std::optional<Frame> Source::next() { return state_->started_feed().take(); }

bool Source::is_ready() { return state_->started_feed().is_ready(); }

void Source::on_ready(std::function<void()> listener) {
  state_->reading->feed.set_listener(std::move(listener));
}

void Source::close() {
  state_->reading->feed.close();
  const std::lock_guard lock(state_->mutex);
  state_->reader = nullptr;
}

const std::string& Source::name() const { return state_->reading->name; }

bool Source::is_live() const { return state_->reading->feed.is_live(); }

std::optional<std::int64_t> Source::frame_count() const {
  const int64_t count = state_->reading->frame_count;
  if (count < 0 || is_live()) return std::nullopt;
  return count == 0 ? 0 : (count - 1) / state_->reading->options.every + 1;
}

Source SourceAccess::of_photos(const std::vector<std::string>& files,
                               const SourceOptions& options) {
  Source source(files.at(0), options);
  source.state_->reader = open_photos(*source.state_->reading, files);
  return source;
}

std::span<const Frame> SourceAccess::unread_photos(Source& source) {
  Source::State& state = *source.state_;
  const std::lock_guard lock(state.mutex);
  if (!state.reader || source.is_live() || !state.reading->taps.empty()) return {};
  return state.reading->photos;
}

std::shared_ptr<Tap> SourceAccess::tap(Source& source) {
  Source::State& state = *source.state_;
  const std::lock_guard lock(state.mutex);
  if (!state.reader)
    fail(ErrorCode::InvalidInput, "{}: make the writer before the source is read", source.name());
  return state.reading->taps.emplace_back(std::make_shared<Tap>());
}

void SourceAccess::set_allocator(Source& source, FrameAllocator allocator) {
  source.state_->reading->raw_buffers.set_allocator(std::move(allocator));
}

}  // namespace ocellus::media
