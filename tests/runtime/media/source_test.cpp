
#include <fstream>
#include <future>

#include "graph/base/call_limits.h"
#include "runtime/media/sources/kinds.h"
#include "runtime/media/sources/source_access.h"
#include "runtime/media/sources/timeline.h"
#include "tests/support/system.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

constexpr std::string_view kGreyHeader = "YUV4MPEG2 W2 H2 F10:1 A4:3 Cmono\n";

/// Each frame's level is its number.
std::string grey_y4m(int frames) {
  std::string text(kGreyHeader);
  for (int i = 0; i < frames; ++i) text += "FRAME\n" + std::string(4, static_cast<char>(i));
  return text;
}

int first_level(const media::Frame& frame) {
  return *static_cast<const std::uint8_t*>(frame.planes.at(0).data());
}

std::vector<double> times_of(const std::vector<std::optional<double>>& stamps, bool may_jump) {
  media::Timeline timeline;
  timeline.resume(0, 0.5, may_jump);
  std::vector<double> times;
  for (const std::optional<double>& stamp : stamps) times.push_back(timeline.place(stamp));
  return times;
}

TEST(Source, SkippedFramesCountInNumbersAndTimes) {
  const ScratchFolder folder;
  media::Source source(folder.write("a.y4m", grey_y4m(8)), {.every = 3});
  const std::shared_ptr<media::Tap> tap = media::SourceAccess::tap(source);
  EXPECT_EQ(source.frame_count(), 3);
  for (const int number : {0, 3, 6}) {
    const media::Frame frame = source.next().value();
    EXPECT_EQ(frame.number, number);
    EXPECT_EQ(first_level(frame), number);
    EXPECT_DOUBLE_EQ(frame.time, number / 10.0);
  }
  EXPECT_FALSE(source.next());
  EXPECT_EQ(av_cmp_q(tap->facts().aspect, {4, 3}), 0);
  EXPECT_EQ(tap->end().value().frames, 8);
  EXPECT_DOUBLE_EQ(tap->end().value().seconds, 0.8);
  EXPECT_TRUE(fails_with([&] { media::SourceAccess::tap(source); }, {"before the source is read"}));
}

TEST(Source, ACutStreamThrowsOnceAfterItsFrames) {
  const ScratchFolder folder;
  media::Source source(folder.write("a.y4m", grey_y4m(2) + "FRAME\n1"));
  EXPECT_TRUE(source.next() && source.next());
  EXPECT_TRUE(fails_with([&] { source.next(); }, {"a.y4m: the stream ends inside frame 2"}));
  EXPECT_FALSE(source.next());
}

TEST(Source, AFrameKeepsItsPixelsWhileOthersShareAFewBuffers) {
  const ScratchFolder folder;
  std::atomic<int> allocations = 0;
  std::optional<media::Frame> kept;
  {
    media::Source source(folder.write("a.y4m", grey_y4m(200)));
    media::SourceAccess::set_allocator(source, [&](size_t bytes) {
      ++allocations;
      const auto memory = std::make_shared<std::vector<std::byte>>(bytes);
      return std::shared_ptr<std::byte>(memory, memory->data());
    });
    while (const std::optional<media::Frame> frame = source.next()) {
      EXPECT_EQ(first_level(*frame), frame->number);
      if (frame->number == 5) kept = frame;
    }
  }
  EXPECT_EQ(first_level(kept.value()), 5);
  EXPECT_GE(allocations, 2);
  EXPECT_LE(allocations, 10);
}

TEST(Source, ALiveOneGivesItsNewestFrame) {
  const ScratchFolder folder;
  NamedPipe pipe(folder.path());
  media::Source source(pipe.name(), {.live = true});
  const std::shared_ptr<media::Tap> tap = media::SourceAccess::tap(source);
  std::promise<void> ended;
  source.on_ready([&] {
    if (tap->end()) ended.set_value();
  });
  EXPECT_FALSE(source.is_ready());
  pipe.write(grey_y4m(50));
  pipe.close();
  ended.get_future().wait();
  source.on_ready({});
  EXPECT_TRUE(source.is_live() && source.is_ready());
  EXPECT_EQ(source.next().value().number, 49);
  EXPECT_FALSE(source.next());
}

TEST(Source, TheWaitForASilentPipeCanBeStoppedOrClosed) {
  const ScratchFolder folder;
  NamedPipe pipe(folder.path());
  media::Source source(pipe.name());
  {
    const CallLimits limits(0, [] { return true; });
    EXPECT_THROW(source.next(), Stopped);
  }
  pipe.write(grey_y4m(1) + "FRA");
  EXPECT_EQ(source.next().value().number, 0);
  auto waiting = std::async(std::launch::async, [&] { return source.next(); });
  source.close();
  EXPECT_FALSE(waiting.get());
}

TEST(Source, ItsNameAndItsErrorsShowOnlyTheHostOfAnAddress) {
  EXPECT_EQ(media::Source("RTSP://me:tiger@127.0.0.1:9/a?key=lily").name(),
            "RTSP://127.0.0.1:9/***");
  for (const std::string name :
       {"ftp://me:tiger@127.0.0.1/a", "rtsp://me:tiger/1@127.0.0.1/a", "me:tiger@127.0.0.1/a",
        "rtsp:/127.0.0.1/tiger", "127.0.0.1/a?key=tiger", "me:tiger@rtsp://127.0.0.1/a"}) {
    EXPECT_TRUE(fails_with([&] { media::Source{name}; }, {"***"})) << name;
    EXPECT_FALSE(fails_with([&] { media::Source{name}; }, {"tiger"})) << name;
  }
}

TEST(Source, BadOptionsAndHugeFramesAreRefused) {
  const ScratchFolder folder;
  const std::string raw = folder.write("a.grey", "1234").string();
  const auto refuses = [](const std::string& name, const media::SourceOptions& options,
                          const std::string& word) {
    return fails_with([&] { media::Source(name, options); }, {word});
  };
  EXPECT_TRUE(refuses(raw, {.every = 0}, "every"));
  EXPECT_TRUE(refuses(raw, {.rate = 0}, "rate"));
  EXPECT_TRUE(refuses(raw, {.size = FrameSize{0, 2}}, "size"));
  EXPECT_TRUE(refuses(raw, {.size = FrameSize{20000, 20000}}, "past the limit"));
  EXPECT_TRUE(
      refuses(folder.write("a.y4m", "YUV4MPEG2 W20000 H20000\n").string(), {}, "past the limit"));
}

TEST(Source, AnInputsKindFollowsItsContents) {
  using media::InputKind;
  const ScratchFolder folder;
  const std::string screen("GIF89a\1\0\1\0\x80\0\0,,,,,,", 19);
  const std::string image(",\0\0\0\0\1\0\1\0\0\2\2\x44\1\0", 15);
  const std::string comment("!\xfe\2,,\0", 6);
  const std::string jpeg = "\xff\xd8\xff\xe0 \xff\xd9";
  const auto kind_of = [&](const std::string& name, const std::string& contents) {
    return media::kind_of_input(folder.write(name, contents).string());
  };
  EXPECT_EQ(kind_of("still.gif", screen + comment + image + comment + ";"), InputKind::Picture);
  EXPECT_EQ(kind_of("moving.gif", screen + image + comment + image + ";"), InputKind::Stream);
  EXPECT_EQ(kind_of("download", jpeg), InputKind::Picture);
  EXPECT_EQ(kind_of("capture", jpeg + jpeg + jpeg + jpeg), InputKind::Stream);
  EXPECT_EQ(kind_of("a.rgb", jpeg), InputKind::Stream);
  EXPECT_EQ(kind_of("array", "\x93NUMPY"), InputKind::Tensor);
  EXPECT_EQ(media::kind_of_input("absent.PB"), InputKind::Tensor);
  EXPECT_EQ(media::kind_of_input("absent.jpg"), InputKind::Picture);
  EXPECT_EQ(media::kind_of_input("http://127.0.0.1/a.jpg"), InputKind::Stream);
  EXPECT_EQ(media::kind_of_input(folder.path().string()), InputKind::Stream);
}

TEST(Timeline, TimesRiseFromZeroWhateverTheTimestampsDo) {
  EXPECT_EQ(times_of({100, 100.5, 130}, false), (Values{0, 0.5, 30}));
  EXPECT_EQ(times_of({100, 102, 900, 901}, true), (Values{0, 2, 2.5, 3.5}));
  EXPECT_EQ(times_of({95443, 0, 1}, true), (Values{0, 0.5, 1.5}));
  EXPECT_EQ(times_of({std::nullopt, 7, std::nullopt, 9}, false), (Values{0, 0.5, 1, 2.5}));
  EXPECT_EQ(times_of({3, 3, 4}, false), (Values{0, 0.001, 1}));
}

TEST(Timeline, AnOutageLastsAsLongAsItDid) {
  media::Timeline timeline;
  timeline.resume(0, 0.5, true);
  timeline.place(8);
  timeline.place(9);
  timeline.resume(20, 0.5, true);
  EXPECT_FALSE(timeline.time_of(4));
  EXPECT_EQ(timeline.place(3), 21);
  EXPECT_EQ(timeline.time_of(4), 22);
}

}  // namespace
}  // namespace ocellus::testing
