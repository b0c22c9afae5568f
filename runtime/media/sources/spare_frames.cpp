#include "runtime/media/sources/spare_frames.h"

namespace ocellus::media {

void SpareFrames::add(av::Owned<AVPacket> packet) {
  lacks_times_ = lacks_times_ || packet->pts == AV_NOPTS_VALUE;
  has_display_times_ = has_display_times_ || (!ahead_.empty() && packet->pts < ahead_.back()->pts);
  if ((packet->flags & AV_PKT_FLAG_DISCARD) == 0 && !lacks_times_)
    to_come_.emplace(packet->pts, false);
  ahead_.push_back(std::move(packet));
}

SpareFrames::Verdict SpareFrames::next(std::int64_t frames, bool is_after_last) {
  // Twice as many B-frames as encoders put in a row.
  constexpr size_t kLookAhead = 32;
  if (ahead_.size() <= (is_after_last ? 0 : kLookAhead)) return {};
  Verdict verdict{std::move(ahead_.front())};
  ahead_.pop_front();
  // A file may start with frames that cannot be decoded, and do not count.
  if (frames == 0 || !has_display_times_ || lacks_times_ ||
      to_come_.count(verdict.packet->pts) != 1)
    return verdict;
  const auto own = to_come_.find(verdict.packet->pts);
  verdict.is_spare = own->second = (frames + std::distance(to_come_.begin(), own)) % every_ != 0;
  return verdict;
}

std::vector<std::int64_t> SpareFrames::left_out_before(std::int64_t stamp) {
  std::vector<std::int64_t> stamps;
  for (; !to_come_.empty() && to_come_.begin()->first < stamp; to_come_.erase(to_come_.begin())) {
    if (to_come_.begin()->second) stamps.push_back(to_come_.begin()->first);
  }
  if (!to_come_.empty() && to_come_.begin()->first == stamp) to_come_.erase(to_come_.begin());
  return stamps;
}

}  // namespace ocellus::media
