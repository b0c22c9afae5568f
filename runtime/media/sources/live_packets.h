#pragma once

#include <thread>

#include "runtime/media/ffmpeg/log.h"
#include "runtime/media/sources/demuxer.h"

namespace ocellus::media {

struct Arrival {
  av::Owned<AVPacket> packet;  ///< Null at the end.
  SteadyClock::time_point time;
  std::int64_t frames_dropped = 0;  ///< Just before this one.
};

/// Takes a live source's packets as they come, on a thread of its own. If the decoder falls behind,
/// it goes on from the newest key frame, so no backlog grows in the network.
class LivePackets {
 public:
  LivePackets(Demuxer& demuxer, av::Log& log);
  LivePackets(const LivePackets&) = delete;
  LivePackets& operator=(const LivePackets&) = delete;
  ~LivePackets();

  /// Throws what the demuxer has thrown, after the packets before that.
  Arrival next();

 private:
  void receive();
  void drop_late_frames();

  Demuxer& demuxer_;
  const int video_;
  const bool is_all_key_frames_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Arrival> waiting_;
  std::int64_t bytes_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace ocellus::media
