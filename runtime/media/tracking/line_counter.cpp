// A box is judged by how far it reaches to each side of the line:
//
//            out | in
//         +------|--+
//         |      |  |      3/4 of this box is on the side "out"
//         +------|--+
//
// Where the picture's edge or a door's frame cuts the box, the hidden part is taken to lie across
// the line, so a reach is compared with the widest that the box has been since it met the line.
#include <ocellus/media/tracking.h>

#include <unordered_map>

#include "graph/base/fail.h"
#include "runtime/media/tracking/boxes.h"
#include "runtime/media/tracking/clock.h"

namespace ocellus::media {
namespace {

// The share of a box that may be left behind, when it is well across and when it is just across.
constexpr double kWellAcross = 0.25;
constexpr double kJustAcross = 0.45;
// Just across is enough for a box that stays there, or is gone, for so many seconds.
constexpr double kStaySeconds = 0.5;
constexpr double kGoneSeconds = 0.25;
// The centre must have come this share of the box, which a detector's jitter does not give.
constexpr double kLeastAdvance = 0.15;

}  // namespace

/// A box as the line sees it. A side is 1 for "in" and -1 for "out".
struct Straddle {
  double offset = 0;  ///< Of its centre, towards "in".
  double along = 0;   ///< Of its centre: 0 at the line's start, 1 at its end.
  double extent = 0;  ///< At right angles to the line.

  double reach(int side) const { return side * offset + extent / 2; }
};

static Straddle straddle_of(const Line& line, const CentredBox& box) {
  const double dx = line.to.x - line.from.x, dy = line.to.y - line.from.y;
  const double x = box.centre.x - line.from.x, y = box.centre.y - line.from.y;
  const double length = std::hypot(dx, dy);
  return {(x * dy - y * dx) / length, (x * dx + y * dy) / length / length,
          (std::abs(dy) * box.width + std::abs(dx) * box.height) / length};
}

/// One track's way past the line.
class LinePassage {
 public:
  explicit LinePassage(const Straddle& first) : box_(first), widest_(first.extent) {
    start_over();
    settle();
  }

  void see(const Straddle& box, const Moment& now, LineCount& count) {
    if ((box.offset > 0) != (box_.offset > 0)) {
      const double share = box_.offset / (box_.offset - box.offset);
      nearest_ = {0, std::lerp(box_.along, box.along, share)};
      leaning_since_.reset();
    } else if (std::abs(box.offset) < std::abs(nearest_.offset)) {
      nearest_ = box;
    }
    box_ = box;
    seen_ = now;
    widest_ = std::max(widest_, box.extent);
    for (const int side : {1, -1}) {
      Approach& approach = towards(side);
      approach.reach = std::min(approach.reach, widest_ - box.reach(-side));
      approach.offset = std::min(approach.offset, side * box.offset);
    }

    const int leaning = box.offset > 0 ? 1 : -1;
    if (box.reach(-leaning) > kJustAcross * box.extent)
      leaning_since_.reset();
    else if (!leaning_since_)
      leaning_since_ = now.time;
    const bool has_stayed =
        is_decided_ && leaning_since_ && now.time - *leaning_since_ >= kStaySeconds;
    for (const int side : {1, -1}) {
      const bool is_clear = side_ == -side && box.reach(-side) <= 0;
      if (is_clear || has_come(side, side == leaning && has_stayed ? kJustAcross : kWellAcross))
        cross(side, count);
    }
    settle();
  }

  /// For a track that is out of sight.
  void miss(LineCount& count) {
    for (const int side : {1, -1})
      if (has_come(side, kJustAcross)) cross(side, count);
  }

  const Moment& seen() const { return seen_; }

 private:
  /// The least that the box has had towards a side, since it last crossed or was clear.
  struct Approach {
    double reach = 0;
    double offset = 0;
  };
  Approach& towards(int side) { return approaches_[side > 0]; }

  bool has_come(int side, double left_behind) {
    const Approach& from = towards(side);
    return side_ != side && box_.reach(side) > 0 && box_.reach(-side) <= left_behind * widest_ &&
           from.reach <= kJustAcross * widest_ &&
           side * box_.offset - from.offset >= kLeastAdvance * widest_;
  }

  void cross(int side, LineCount& count) {
    if (nearest_.along >= 0 && nearest_.along <= 1) ++(side > 0 ? count.in : count.out);
    side_ = side;
    is_decided_ = false;
    start_over();
  }

  void start_over() {
    nearest_ = box_;
    for (const int side : {1, -1}) towards(side) = {box_.reach(side), side * box_.offset};
  }

  void settle() {
    for (const int side : {1, -1}) {
      if (box_.reach(-side) > 0) continue;
      side_ = side;
      widest_ = box_.extent;
      start_over();
    }
    if (side_ != 0 && box_.reach(-side_) <= kWellAcross * box_.extent) is_decided_ = true;
  }

  Straddle box_;
  Moment seen_;
  double widest_;
  int side_ = 0;  ///< 0 for a track that began on the line, and has not left it.
  /// False from a crossing until the box is well across, so that one who sways counts once.
  bool is_decided_ = true;
  std::optional<double> leaning_since_;
  Straddle nearest_;  ///< Where the centre last met the line, or else came nearest to it.
  std::array<Approach, 2> approaches_;
};

struct LineCounter::State {
  LineCount count;
  TrackClock clock;
  std::unordered_map<std::int64_t, LinePassage> passages;
};

LineCounter::LineCounter(const Line& line, const TrackerOptions& options)
    : state_(std::make_unique<State>(State{{line}, TrackClock(options)})) {
  const double length = std::hypot(line.to.x - line.from.x, line.to.y - line.from.y);
  if (!std::isnormal(length))
    fail(ErrorCode::InvalidInput,
         "a line needs two different, finite points, but goes from ({}, {}) to ({}, {})",
         line.from.x, line.from.y, line.to.x, line.to.y);
}
LineCounter::LineCounter(LineCounter&&) noexcept = default;
LineCounter& LineCounter::operator=(LineCounter&&) noexcept = default;
LineCounter::~LineCounter() = default;

LineCount LineCounter::update(const std::vector<Detected>& detections, double time) {
  auto& [count, clock, passages] = *state_;
  clock.advance(time);
  for (const Detected& detected : detections) {
    const std::optional<CentredBox> box = usable_box(detected);
    if (!box || !detected.track) continue;
    auto found = passages.find(*detected.track);
    if (found == passages.end()) {
      // The track may have crossed before it was confirmed.
      CentredBox first = *box;
      if (!detected.trail.empty()) first.centre = detected.trail.front();
      found = passages.emplace(*detected.track, straddle_of(count.line, first)).first;
    }
    found->second.see(straddle_of(count.line, *box), clock.now(), count);
  }
  for (auto at = passages.begin(); at != passages.end();) {
    LinePassage& passage = at->second;
    const bool has_expired = clock.has_expired(passage.seen());
    if (has_expired || clock.now().time - passage.seen().time >= kGoneSeconds) passage.miss(count);
    at = has_expired ? passages.erase(at) : std::next(at);
  }
  return count;
}

}  // namespace ocellus::media
