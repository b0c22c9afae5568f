#include "runtime/media/sources/live_packets.h"

#include <algorithm>

#include "runtime/media/sources/decoder.h"

namespace ocellus::media {

LivePackets::LivePackets(Demuxer& demuxer, av::Log& log)
    : demuxer_(demuxer),
      video_(demuxer.video().index),
      is_all_key_frames_(has_only_key_frames(demuxer.video())),
      thread_([this, &log] {
        const av::Log::Scope scope(log);
        std::exception_ptr failure;
        try {
          receive();
        } catch (...) {
          failure = std::current_exception();
        }
        const std::lock_guard lock(mutex_);
        failure_ = failure;
        has_ended_ = true;
        changed_.notify_all();
      }) {}

LivePackets::~LivePackets() {
  demuxer_.interrupt();
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }
  thread_.join();
}

void LivePackets::receive() {
  // It is reached only by a stream without key frames, or one that comes faster than its time.
  constexpr std::int64_t kMostBytes = 64 << 20;
  constexpr size_t kMostPackets = 1 << 14;
  while (av::Owned<AVPacket> packet = demuxer_.read()) {
    std::unique_lock lock(mutex_);
    bytes_ += packet->size;
    waiting_.push_back({std::move(packet), SteadyClock::now()});
    changed_.notify_all();
    changed_.wait(lock, [&] {
      return has_ended_ || (bytes_ < kMostBytes && waiting_.size() < kMostPackets);
    });
    if (has_ended_) return;
  }
}

Arrival LivePackets::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_ended_ || !waiting_.empty(); });
  if (waiting_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    return {};
  }
  drop_late_frames();
  Arrival arrival = std::move(waiting_.front());
  waiting_.pop_front();
  bytes_ -= arrival.packet->size;
  changed_.notify_all();
  return arrival;
}

void LivePackets::drop_late_frames() {
  constexpr double kMostSecondsLate = 0.1;
  if (seconds_between(waiting_.front().time, SteadyClock::now()) < kMostSecondsLate) return;
  const auto is_video = [&](const Arrival& own) { return own.packet->stream_index == video_; };
  const auto key = std::find_if(waiting_.rbegin(), waiting_.rend(), [&](const Arrival& own) {
    return is_video(own) && (is_all_key_frames_ || (own.packet->flags & AV_PKT_FLAG_KEY) != 0);
  });
  if (key == waiting_.rend()) return;
  const auto end = std::prev(key.base());
  for (auto late = waiting_.begin(); late != end; ++late) {
    if (!is_video(*late)) continue;
    key->frames_dropped += 1 + late->frames_dropped;
    bytes_ -= late->packet->size;
  }
  waiting_.erase(std::remove_if(waiting_.begin(), end, is_video), end);
}

}  // namespace ocellus::media
