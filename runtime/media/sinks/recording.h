// A video that is being written, on one thread.
#pragma once

#include "runtime/media/sinks/frame_clock.h"
#include "runtime/media/sinks/sound_track.h"
#include "runtime/media/sinks/video_track.h"

namespace ocellus::media {

struct TimedPicture {
  av::Owned<AVFrame> pixels;
  double time = 0;
  std::int64_t number = 0;
  double widening = 1;
};

class Recording {
 public:
  /// `tap` may be null.
  Recording(const std::filesystem::path& path, std::shared_ptr<Tap> tap, av::Log& log);

  void add(TimedPicture picture);
  /// Without a picture, it leaves no file.
  void finish();

 private:
  void start(double first_gap);
  void write(TimedPicture picture);

  std::shared_ptr<Tap> tap_;
  av::Log& log_;
  Container container_;
  /// It waits for the second, which gives the rate where no source does.
  TimedPicture first_;
  std::optional<FrameClock> clock_;
  std::optional<VideoTrack> video_;
  std::unique_ptr<SoundTrack> sound_;
};

}  // namespace ocellus::media
