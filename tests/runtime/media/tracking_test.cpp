#include <gtest/gtest.h>
#include <ocellus/media/tracking.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>
#include <set>

#include "runtime/media/tracking/assignment.h"

namespace ocellus::media {
namespace {

using Scene = std::function<std::vector<Detected>(double)>;
using TrackIds = std::set<std::int64_t>;
using InAndOut = std::pair<std::int64_t, std::int64_t>;

Detected thing_at(double x, double y, double width = 40, double height = 100, double score = 0.9,
                  std::int64_t index = 0) {
  Detected detected;
  detected.index = index;
  detected.score = score;
  detected.box = {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  return detected;
}

/// Frames at `rate`, but for those within the gap.
std::vector<double> frame_times(double seconds, double rate = 30, double gap_from = 0,
                                double gap_to = 0) {
  std::vector<double> times;
  for (int frame = 0; frame < seconds * rate; ++frame)
    if (frame / rate < gap_from || frame / rate >= gap_to) times.push_back(frame / rate);
  return times;
}

/// The ids that each thing has had, by its place in the scene's list. An empty box is hidden.
std::vector<TrackIds> ids_in(const Scene& scene, const std::vector<double>& times,
                             const TrackerOptions& options = {}) {
  Tracker tracker(options);
  std::vector<TrackIds> ids;
  for (const double time : times) {
    std::vector<Detected> boxes = scene(time);
    tracker.update(boxes, time);
    ids.resize(std::max(ids.size(), boxes.size()));
    for (std::size_t i = 0; i < boxes.size(); ++i)
      if (boxes[i].track) ids[i].insert(*boxes[i].track);
  }
  return ids;
}

InAndOut crossings_in(const Scene& scene, const Line& line, const std::vector<double>& times) {
  Tracker tracker;
  LineCounter counter(line);
  LineCount count;
  for (const double time : times) {
    std::vector<Detected> boxes = scene(time);
    tracker.update(boxes, time);
    count = counter.update(boxes, time);
  }
  return {count.in, count.out};
}

ZoneCount zone_after(const Scene& scene, const Polygon& zone, const std::vector<double>& times) {
  Tracker tracker;
  ZoneCounter counter(zone);
  ZoneCount count;
  for (const double time : times) {
    std::vector<Detected> boxes = scene(time);
    tracker.update(boxes, time);
    count = counter.update(boxes, time);
  }
  return count;
}

/// What is seen of a box between `left` and `right`. A detector needs a third of it.
Detected seen_between(Detected whole, double left, double right) {
  const double width = whole.box[2] - whole.box[0];
  whole.box[0] = std::max(whole.box[0], left);
  whole.box[2] = std::min(whole.box[2], right);
  return whole.box[2] - whole.box[0] < width / 3 ? Detected{} : whole;
}

Scene one_thing(const std::function<Detected(double)>& at) {
  return [at](double time) { return std::vector{at(time)}; };
}

template <class Action>
std::string refusal_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

const Line kDownAt300{{300, 0}, {300, 400}};
const std::vector<TrackIds> kOneTrack{{1}}, kTwoTracks{{1}, {2}};
constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();

TEST(Assignment, GainsAsMuchAsTheBestOfAllChoices) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const std::size_t columns = 1 + random() % 6;
    std::vector<std::vector<Pairing>> rows(1 + random() % 6);
    for (auto& row : rows)
      for (std::size_t column = 0; column < columns; ++column)
        if (random() % 3) row.push_back({column, double(1 + random() % 9)});
    const std::function<double(std::size_t, unsigned)> best = [&](std::size_t row, unsigned used) {
      if (row == rows.size()) return 0.0;
      double most = best(row + 1, used);
      for (const auto& [column, gain] : rows[row])
        if (!(used >> column & 1)) most = std::max(most, gain + best(row + 1, used | 1u << column));
      return most;
    };
    const auto chosen = best_assignment(rows, columns);
    double sum = 0;
    std::set<std::size_t> taken;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (!chosen[row]) continue;
      ASSERT_TRUE(taken.insert(*chosen[row]).second);
      for (const auto& [column, gain] : rows[row]) sum += column == *chosen[row] ? gain : 0;
    }
    ASSERT_EQ(sum, best(0, 0));
  }
}

TEST(Tracker, TwoWhoPassEachOtherKeepTheirTracksAtAnyRate) {
  const Scene scene = [](double t) {
    return std::vector{thing_at(100 + 90 * t, 200), thing_at(500 - 90 * t, 210)};
  };
  for (const double rate : {120.0, 30.0, 6.0, 2.0, 1.0})
    EXPECT_EQ(ids_in(scene, frame_times(5, rate)), kTwoTracks) << rate;
}

TEST(Tracker, FollowsBoxesThatNeverOverlap) {
  const Scene car =
      one_thing([](double t) { return t > 0 ? thing_at(900 * t, 50, 100, 40) : Detected{}; });
  EXPECT_EQ(ids_in(car, frame_times(3, 6)), kOneTrack);
  const Scene ball = one_thing([](double t) { return thing_at(450 * t, 50, 10, 10); });
  EXPECT_EQ(ids_in(ball, frame_times(2)), kOneTrack);
}

TEST(Tracker, KeepsAQueueInOrderOverADroppedSecondInWhichItSlows) {
  const Scene scene = [](double t) {
    const double x = t < 2 ? 100 * t : 200 + 55 * (t - 2);
    return std::vector{thing_at(x, 200), thing_at(x + 100, 200), thing_at(x + 200, 200)};
  };
  EXPECT_EQ(ids_in(scene, frame_times(4, 30, 2, 3)), (std::vector<TrackIds>{{1}, {2}, {3}}));
}

TEST(Tracker, TimeWithoutFramesDoesNotCountAsLost) {
  const Scene scene =
      one_thing([](double t) { return t > 1 && t < 2.6 ? Detected{} : thing_at(80 * t, 200); });
  EXPECT_EQ(ids_in(scene, frame_times(4, 30, 1.3, 2.3), {.lost_seconds = 1}), kOneTrack);
  EXPECT_EQ(ids_in(scene, frame_times(4), {.lost_seconds = 1}), (std::vector<TrackIds>{{1, 2}}));
}

TEST(Tracker, AfterALongGapKnowsOnlyWhatHasStayed) {
  const Scene scene = [](double t) {
    return std::vector{thing_at(100, 500), t < 2 ? thing_at(10 * t, 200) : Detected{},
                       t < 2 ? Detected{} : thing_at(10 * t, 200)};
  };
  EXPECT_EQ(ids_in(scene, frame_times(22, 30, 1, 21)), (std::vector<TrackIds>{{1}, {2}, {3}}));
}

TEST(Tracker, ALowScoreContinuesATrackAndStartsNone) {
  const Scene scene = [](double t) {
    return std::vector{thing_at(50 * t, 200, 40, 100, t < 1 || t > 5 ? 0.9 : 0.15),
                       thing_at(50 * t, 500, 40, 100, 0.2)};
  };
  EXPECT_EQ(ids_in(scene, frame_times(6)), (std::vector<TrackIds>{{1}, {}}));
}

TEST(Tracker, AScoreAtOrAroundTheThresholdGetsATrack) {
  const Scene scene = [](double t) {
    if (t == 0) return std::vector<Detected>{};
    return std::vector{thing_at(100, 200, 40, 100, 0.25),
                       thing_at(400, 200, 40, 100, std::lround(t * 30) % 2 ? 0.26 : 0.24)};
  };
  EXPECT_EQ(ids_in(scene, frame_times(1)), kTwoTracks);
}

TEST(Tracker, ABoxOfOneFrameGetsNoTrackAndUsesNoId) {
  const Scene scene = [](double t) {
    return std::vector{thing_at(100, 200),
                       std::lround(t * 30) == 5 ? thing_at(400, 200) : Detected{},
                       t > 0.5 ? thing_at(700, 200) : Detected{}};
  };
  EXPECT_EQ(ids_in(scene, frame_times(1)), (std::vector<TrackIds>{{1}, {}, {2}}));
}

TEST(Tracker, ACarThatIsAlsoCalledATruckHasOneTrack) {
  const Scene flickers = one_thing([](double t) {
    return thing_at(100 * t, 200, 120, 60, 0.8, std::lround(t * 5) % 2 ? 7 : 2);
  });
  EXPECT_EQ(ids_in(flickers, frame_times(3)), kOneTrack);
  const Scene both = [](double t) {
    return std::vector{thing_at(100 * t, 200, 120, 60, 0.8, 2),
                       thing_at(100 * t + 1, 200, 122, 60, 0.5, 7)};
  };
  EXPECT_EQ(ids_in(both, frame_times(3)), (std::vector<TrackIds>{{1}, {}}));
}

TEST(Tracker, AWeakSecondBoxOnAPersonGetsNoTrackButAClearOneDoes) {
  const auto beside = [](double score) -> Scene {
    return [score](double t) {
      return std::vector{thing_at(100 * t, 200), thing_at(100 * t - 15, 200, 50, 100, score)};
    };
  };
  EXPECT_EQ(ids_in(beside(0.3), frame_times(1)), (std::vector<TrackIds>{{1}, {}}));
  EXPECT_EQ(ids_in(beside(0.5), frame_times(1)), kTwoTracks);
}

TEST(Tracker, APersonDoesNotTakeOverABicyclesTrack) {
  const Scene scene = [](double t) {
    return std::vector{t < 1 ? thing_at(100, 220, 70, 70, 0.9, 1) : Detected{},
                       t < 1 ? Detected{} : thing_at(100, 205, 50, 100)};
  };
  EXPECT_EQ(ids_in(scene, frame_times(2)), kTwoTracks);
}

TEST(Tracker, BadBoxesAndTimesDoNoHarm) {
  const double endless = std::numeric_limits<double>::infinity();
  Tracker tracker;
  double x = 0;
  for (const double time : {0.0, 0.04, 0.04, 0.04, 0.08, -5.0, -4.96, kNoNumber, endless, -4.84,
                            1e300, 0.0, 0.04, 0.08}) {
    std::vector boxes{thing_at(kNoNumber, 5),  thing_at(x += 2, 200),
                      thing_at(9, 9, 0, 0),    thing_at(9, 9, -5, -5),
                      thing_at(9, 9, endless), thing_at(500, 9, 9, 9, kNoNumber)};
    boxes[0].track = 7;
    tracker.update(boxes, time);
    for (std::size_t i = 0; i < boxes.size(); ++i)
      EXPECT_EQ(boxes[i].track.value_or(0), i == 1) << "box " << i << " at " << time;
  }
}

TEST(Tracker, ForgetsThoughTheTimeStandsStill) {
  Tracker tracker;
  std::vector<Detected> boxes;
  for (int frame = 0; frame < 200; ++frame) {
    boxes = {frame < 5 || frame > 190 ? thing_at(100, 200) : Detected{}};
    tracker.update(boxes, 0);
  }
  EXPECT_EQ(boxes[0].track, 2);
}

TEST(Tracker, ATrailHasTheLatestCentres) {
  Tracker tracker;
  std::vector<Detected> boxes;
  for (int frame = 0; frame < 100; ++frame)
    tracker.update(boxes = {thing_at(frame, 7)}, frame / 30.0);
  ASSERT_EQ(boxes[0].trail.size(), 32);
  EXPECT_EQ(boxes[0].trail.front().x, 68);
  EXPECT_EQ(boxes[0].trail.back().x, 99);
  EXPECT_EQ(boxes[0].trail.back().y, 7);
}

TEST(Tracker, FollowsEachOfAThousand) {
  const Scene scene = [](double t) {
    std::vector<Detected> boxes;
    for (int row = 0; row < 25; ++row)
      for (int column = 0; column < 40; ++column)
        boxes.push_back(thing_at(column * 30 + (row % 2 ? 60 : -60) * t, row * 80));
    return boxes;
  };
  const std::vector<TrackIds> ids = ids_in(scene, frame_times(0.5));
  for (std::int64_t i = 0; i < 1000; ++i) ASSERT_EQ(ids[i], TrackIds{i + 1});
}

TEST(Tracker, RefusesOptionsThatAreNoNumbers) {
  EXPECT_THROW(Tracker({.high_score = kNoNumber}), Error);
  EXPECT_THROW(Tracker({.lost_seconds = -1}), Error);
}

TEST(LineCounter, UpAcrossALineFromLeftToRightIsIn) {
  const Scene up = one_thing([](double t) { return thing_at(100, 400 - 100 * t); });
  EXPECT_EQ(crossings_in(up, {{0, 250}, {200, 250}}, frame_times(3)), InAndOut(1, 0));
  EXPECT_EQ(crossings_in(up, {{200, 250}, {0, 250}}, frame_times(3)), InAndOut(0, 1));
  EXPECT_EQ(crossings_in(up, {{0, 200}, {200, 300}}, frame_times(3)), InAndOut(1, 0));
}

TEST(LineCounter, CountsOnlyBetweenTheEnds) {
  const Scene beside = one_thing([](double t) { return thing_at(150 + 100 * t, 420); });
  EXPECT_EQ(crossings_in(beside, kDownAt300, frame_times(3)), InAndOut(0, 0));
  // Out around the end, and back through the line.
  const Scene around = one_thing(
      [](double t) { return thing_at(300 - 120 * std::cos(t), 400 + 120 * std::sin(t)); });
  EXPECT_EQ(crossings_in(around, kDownAt300, frame_times(6.2)), InAndOut(0, 1));
}

TEST(LineCounter, OneWhoJittersOrSwaysOnTheLineCountsOnce) {
  for (const double pace : {2.0, 10.0, 80.0}) {
    const Scene scene = one_thing([&](double t) {
      const double x = t < 1 ? 200 + 100 * t : t < 9 ? 300 : 300 + 100 * (t - 9);
      return thing_at(x + 8 * std::sin(pace * t), 200);
    });
    EXPECT_EQ(crossings_in(scene, kDownAt300, frame_times(10)), InAndOut(1, 0)) << pace;
  }
}

TEST(LineCounter, OneWhoTurnsBackCountsBothWaysIfHeHasCrossed) {
  const auto turning_at = [](double x) {
    return one_thing([x](double t) { return thing_at(x - 150 * std::abs(t - 1.5), 200); });
  };
  EXPECT_EQ(crossings_in(turning_at(340), kDownAt300, frame_times(3)), InAndOut(1, 1));
  EXPECT_EQ(crossings_in(turning_at(298), kDownAt300, frame_times(3)), InAndOut(0, 0));
}

TEST(LineCounter, CountsACrossingBehindAPillarOrInAGap) {
  const auto walker = [](double t) { return thing_at(100 + 100 * t, 200); };
  const Scene pillar = one_thing([&](double t) {
    return t < 2 ? seen_between(walker(t), 0, 250) : seen_between(walker(t), 350, 999);
  });
  EXPECT_EQ(ids_in(pillar, frame_times(4)), kOneTrack);
  EXPECT_EQ(crossings_in(pillar, kDownAt300, frame_times(4)), InAndOut(1, 0));
  EXPECT_EQ(crossings_in(one_thing(walker), kDownAt300, frame_times(4, 30, 1.5, 2.5)),
            InAndOut(1, 0));
}

TEST(LineCounter, CountsAtThePicturesEdge) {
  const auto moving = [](double from, double speed) {
    return one_thing(
        [=](double t) { return seen_between(thing_at(from + speed * t, 200, 120, 240), 0, 305); });
  };
  EXPECT_EQ(crossings_in(moving(100, 100), kDownAt300, frame_times(3)), InAndOut(1, 0));
  EXPECT_EQ(crossings_in(moving(400, -100), kDownAt300, frame_times(3)), InAndOut(0, 1));
}

TEST(LineCounter, CountsALargeBoxThatNeverClearsAShortLine) {
  const Scene scene =
      one_thing([](double t) { return thing_at(250 + 50 * std::min(t, 2.0), 200, 400, 600); });
  EXPECT_EQ(crossings_in(scene, {{300, 150}, {300, 250}}, frame_times(3)), InAndOut(1, 0));
}

TEST(LineCounter, CountsACrossingBeforeTheTrackWasConfirmed) {
  const Scene scene =
      one_thing([](double t) { return t < 1 ? Detected{} : thing_at(260 + 200 * (t - 1), 200); });
  EXPECT_EQ(crossings_in(scene, kDownAt300, frame_times(4, 3)), InAndOut(1, 0));
}

TEST(LineCounter, OneWhoseLegsAreHiddenForAWhileHasNotCrossed) {
  const Scene scene = one_thing(
      [](double t) { return t > 1 && t < 3 ? thing_at(100, 175, 40, 50) : thing_at(100, 200); });
  EXPECT_EQ(crossings_in(scene, {{0, 160}, {200, 160}}, frame_times(4)), InAndOut(0, 0));
}

TEST(LineCounter, RefusesALineWithoutLength) {
  EXPECT_EQ(refusal_of([] { LineCounter(Line{{3, 4}, {3, 4}}); }),
            "a line needs two different, finite points, but goes from (3, 4) to (3, 4)");
  EXPECT_THROW(LineCounter(Line{{kNoNumber, 4}, {3, 4}}), Error);
}

const Polygon kSquareZone{{200, 200}, {400, 200}, {400, 400}, {200, 400}};

TEST(ZoneCounter, GoesByTheFeetInAPolygonOfAnyShape) {
  // A U, which is closed by its first corner.
  Polygon zone{{0, 0},   {100, 0},   {100, 200}, {200, 200}, {200, 0},
               {300, 0}, {300, 300}, {0, 300},   {0, 0}};
  const Scene scene = [](double) {
    return std::vector{thing_at(50, 0),   thing_at(150, 100), thing_at(250, 250),
                       thing_at(50, 280), thing_at(-50, 150), thing_at(250, 150)};
  };
  for (int direction = 0; direction < 2; ++direction, std::ranges::reverse(zone)) {
    TrackIds inside;
    for (const Stay& stay : zone_after(scene, zone, {0}).inside) inside.insert(stay.track);
    EXPECT_EQ(inside, (TrackIds{1, 3, 6}));
  }
}

TEST(ZoneCounter, AStayLastsThroughAnOcclusionAGapAndAStepOutside) {
  const Scene scene = one_thing([](double t) {
    if (t > 2 && t < 2.8) return Detected{};
    return thing_at(t > 5.5 && t < 5.7 ? 198 : std::min(151 + 50 * t, 205.0), 250);
  });
  const ZoneCount count = zone_after(scene, kSquareZone, frame_times(6.01, 30, 4, 5));
  ASSERT_EQ(count.inside.size(), 1);
  EXPECT_NEAR(count.inside[0].seconds, 5, 1e-9);
  EXPECT_EQ(count.visitors, 1);
}

TEST(ZoneCounter, OneWhoComesBackStartsANewStayAsTheSameVisitor) {
  const Scene scene = one_thing([](double t) { return thing_at(101 + 50 * std::abs(t - 3), 250); });
  EXPECT_TRUE(zone_after(scene, kSquareZone, frame_times(3)).inside.empty());
  const ZoneCount count = zone_after(scene, kSquareZone, frame_times(6.01));
  ASSERT_EQ(count.inside.size(), 1);
  EXPECT_NEAR(count.inside[0].seconds, 1, 1e-9);
  EXPECT_EQ(count.visitors, 1);
}

TEST(ZoneCounter, RefusesWhatIsNoSimplePolygon) {
  const auto refusal = [](const Polygon& zone) { return refusal_of([&] { ZoneCounter{zone}; }); };
  EXPECT_EQ(refusal({{0, 0}, {1, 1}}), "a zone needs from 3 to 4096 corners, but has 2");
  EXPECT_EQ(refusal({{0, 0}, {1, 1}, {2, 2}}), "a zone has no area: its corners lie on one line");
  EXPECT_NE(refusal({{0, 0}, {9, 0}, {0, 9}, {9, 9}}).find("crosses"), std::string::npos);
  EXPECT_NE(refusal({{0, 0}, {9, 0}, {kNoNumber, 9}}).find("finite"), std::string::npos);
}

}  // namespace
}  // namespace ocellus::media
