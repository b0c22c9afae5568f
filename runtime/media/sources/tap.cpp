#include "runtime/media/sources/tap.h"

namespace ocellus::media {
namespace {

/// Minutes of a camera's sound, and more than a file holds between two of its frames.
constexpr size_t kMostSoundBytes = 32 << 20;

size_t memory_of(const AVPacket& packet) {
  constexpr size_t kOverhead = 512;
  return packet.size + kOverhead;
}

}  // namespace

StreamFacts Tap::facts() const {
  const std::lock_guard lock(mutex_);
  return facts_;
}

std::vector<av::Owned<AVPacket>> Tap::take_sound(double seconds) {
  const std::lock_guard lock(mutex_);
  std::vector<av::Owned<AVPacket>> taken;
  while (!sound_.empty() &&
         static_cast<double>(sound_.front()->pts) * av_q2d(facts_.sound_time_base) < seconds)
    taken.push_back(pop());
  return taken;
}

std::optional<StreamEnd> Tap::end() const {
  const std::lock_guard lock(mutex_);
  return end_;
}

void Tap::set_facts(const StreamFacts& facts) {
  const std::lock_guard lock(mutex_);
  facts_ = facts;
}

void Tap::add_sound(const AVPacket& packet) {
  const std::lock_guard lock(mutex_);
  sound_.push_back(av::owned(av::av_packet_clone(&packet)));
  bytes_ += memory_of(packet);
  while (bytes_ > kMostSoundBytes) pop();
}

void Tap::set_end(StreamEnd end) {
  const std::lock_guard lock(mutex_);
  end_ = end;
}

av::Owned<AVPacket> Tap::pop() {
  av::Owned<AVPacket> packet = std::move(sound_.front());
  sound_.pop_front();
  bytes_ -= memory_of(*packet);
  return packet;
}

}  // namespace ocellus::media
