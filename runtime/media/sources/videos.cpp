#include "runtime/media/sources/videos.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/sources/addresses.h"
#include "runtime/media/sources/playback.h"

namespace ocellus::media {
namespace {

/// Over the usual rate of frames. An ordinary camera has at most 60 a second.
constexpr double kBurstSpeed = 3;

struct OpenVideo {
  std::shared_ptr<ByteStream> stream;
  av::Log log;
  std::optional<Demuxer> demuxer;
};

/// A driver gives the nearest that it has, and FFmpeg takes that.
void warn_of_other_mode(const Reading& reading, const AVStream& video) {
  const FrameSize size = {video.codecpar->width, video.codecpar->height};
  const double rate = av_q2d(video.avg_frame_rate);
  const bool is_slower = rate > 0 && rate < 0.99 * reading.options.rate.value_or(0);
  if (size == reading.options.size.value_or(size) && !is_slower) return;
  log_warning(fmt::format(
      "{}: the camera gives {}x{} at {:.3g} frames a second; another camera format, such as mjpeg, "
      "may have what was asked for",
      reading.name, size.width, size.height, rate));
}

/// A server or a camera, through all its connections.
class Remote {
 public:
  Remote(Reading& reading, av::Log& log, Location location)
      : reading_(reading), log_(log), location_(std::move(location)), playback_(reading, log) {}

  /// One that has never given a frame is not tried again: its address is more likely wrong.
  void read() {
    std::optional<std::string> loss = read_first();
    if (loss && playback_.frames() == 0) fail(ErrorCode::Io, "it has given no frame: {}", *loss);
    while (loss) {
      require(!has_repeated_,
              "it is a recording that the server sends without a length, so frames were dropped "
              "and repeated: read it with --no-live, or with `live` set to false");
      loss = reconnect(*loss);
    }
  }

 private:
  /// Gives the reason for which a live source was lost, or nothing at the end of another.
  std::optional<std::string> read_first() {
    Demuxer demuxer(location_, reading_.feed);
    demuxer.find_video();
    if (demuxer.is_camera()) warn_of_other_mode(reading_, demuxer.video());
    if (reading_.options.live.value_or(!demuxer.has_end())) {
      reading_.feed.set_delivery(demuxer.outruns_time() ? Delivery::Played : Delivery::Newest);
      if (!is_recording(demuxer)) return play_live(demuxer);
    }
    reading_.frame_count = estimate_frame_count(demuxer);
    playback_.play_whole(demuxer);
    return std::nullopt;
  }

  /// Likewise, for a later connection that has given frames.
  std::optional<std::string> reconnect(std::string reason) {
    constexpr double kFirstPause = 0.1;
    constexpr double kLongestBetweenTries = 1;
    const double patience = reading_.options.reconnect_seconds;
    if (patience == 0) fail(ErrorCode::Io, "the source is lost: {}", reason);
    log_warning(fmt::format("{}: the source is lost, and is tried again for {} s: {}",
                            reading_.name, patience, reason));
    const SteadyClock::time_point lost = SteadyClock::now();
    const int64_t frames = playback_.frames();
    double pause = kFirstPause;
    for (double left = patience; left > 0;
         left = patience - seconds_between(lost, SteadyClock::now())) {
      reading_.feed.sleep(std::min(pause, left));
      pause = std::min(2 * pause, kLongestBetweenTries);
      log_.take_errors();
      try {
        Demuxer demuxer(location_, reading_.feed);
        // A playlist gets an end when its broadcast is over.
        if (demuxer.is("hls") && demuxer.has_end()) return std::nullopt;
        // Such as the picture that a proxy shows while its camera is away.
        if (is_recording(demuxer)) continue;
        demuxer.find_video();
        log_info(fmt::format("{}: connected again", reading_.name));
        reason = play_live(demuxer);
      } catch (const LoginRefused&) {
        throw;
      } catch (const Error& error) {
        reason = error.what();
      }
      if (playback_.frames() > frames) return reason;
    }
    fail(ErrorCode::Io, "the source is lost, and has not come back in {} s: {}", patience, reason);
  }

  /// A camera may send its backlog at once and fail, but not the same backlog twice.
  std::string play_live(Demuxer& demuxer) {
    const SteadyClock::time_point start = SteadyClock::now();
    const int64_t earlier_frames = playback_.frames();
    const std::string reason = playback_.play_live(demuxer);
    const double seconds = seconds_of(playback_.frames() - earlier_frames, kUsualRate);
    const AVIOContext* bytes = demuxer.context().pb;
    const bool is_burst = bytes != nullptr && demuxer.has_timestamps() && !demuxer.is("hls") &&
                          seconds > kBurstSpeed * seconds_between(start, SteadyClock::now());
    const int64_t burst = is_burst ? bytes->bytes_read : 0;
    has_repeated_ = burst > 0 && burst == last_burst_;
    last_burst_ = burst;
    return reason;
  }

  static bool is_recording(const Demuxer& demuxer) {
    return demuxer.has_end() && demuxer.outruns_time();
  }

  Reading& reading_;
  av::Log& log_;
  const Location location_;
  Playback playback_;
  int64_t last_burst_ = 0;  ///< The last connection's bytes, if they came faster than their time.
  bool has_repeated_ = false;
};

}  // namespace

Reader open_video(Reading& reading, const std::shared_ptr<ByteStream>& stream,
                  const std::string& name) {
  const auto video = std::make_shared<OpenVideo>();
  const av::Log::Scope scope(video->log);
  video->stream = stream;
  video->demuxer.emplace(*stream, name).find_video();
  reading.frame_count = estimate_frame_count(*video->demuxer);
  return [&reading, video] {
    const av::Log::Scope reader_scope(video->log);
    Playback(reading, video->log).play_whole(*video->demuxer);
  };
}

Reader open_address(Reading& reading, const std::string& address) {
  return [&reading, address] {
    av::Log log([&](std::string_view line) { return without_secrets(line, address); });
    const av::Log::Scope scope(log);
    Remote(reading, log, locate_address(address, reading.options, !reading.taps.empty())).read();
  };
}

Reader open_camera(Reading& reading, const std::string& camera) {
  return [&reading, camera] {
    av::Log log;
    const av::Log::Scope scope(log);
    Remote(reading, log, locate_camera(camera, reading.options)).read();
  };
}

}  // namespace ocellus::media
