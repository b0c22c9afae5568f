#include <gtest/gtest.h>
#include <ocellus/media/video_writer.h>
#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <csignal>
#include <random>

#include "tests/support/system.h"
#include "tests/support/testing.h"

namespace ocellus::media {
namespace {

using WrittenColour = std::array<uint8_t, 3>;
constexpr WrittenColour kWrittenRgb = {200, 30, 90};
// The same colour by the formulas of BT.709 in limited range, and of BT.601 in full range.
constexpr WrittenColour kWrittenYuv709 = {77, 137, 200};
constexpr WrittenColour kWrittenFullYuv601 = {88, 129, 208};

/// Each row of the plane repeats `pattern`.
Tensor patterned_plane(int64_t rows, int64_t columns, int64_t channels,
                       const std::vector<uint8_t>& pattern) {
  std::vector<uint8_t> bytes(rows * columns * channels);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = pattern[i % pattern.size()];
  return Tensor(TensorView(bytes.data(), {1, rows, columns, channels}));
}

Frame plain_frame(FrameSource source, WrittenColour colour, FrameSize size = {64, 48}) {
  const auto [a, b, c] = colour;
  std::vector<Tensor> planes;
  const auto whole = [&](int64_t channels, const std::vector<uint8_t>& pattern) {
    planes.push_back(patterned_plane(size.height, size.width, channels, pattern));
  };
  const auto half = [&](const std::vector<uint8_t>& pattern) {
    planes.push_back(
        patterned_plane((size.height + 1) / 2, (size.width + 1) / 2, std::ssize(pattern), pattern));
  };
  switch (source.format) {
    case PixelFormat::Rgb: whole(3, {a, b, c}); break;
    case PixelFormat::Bgr: whole(3, {c, b, a}); break;
    case PixelFormat::Grey: whole(1, {a}); break;
    case PixelFormat::Nv12: whole(1, {a}), half({b, c}); break;
    case PixelFormat::Nv21: whole(1, {a}), half({c, b}); break;
    case PixelFormat::I420: whole(1, {a}), half({b}), half({c}); break;
    case PixelFormat::Yuyv: whole(2, {a, b, a, c}); break;
    case PixelFormat::Uyvy: whole(2, {b, a, c, a}); break;
  }
  return {.planes = {planes.begin(), planes.end()},
          .source = source,
          .memory = std::make_shared<std::vector<Tensor>>(planes)};
}

/// By the standards' formulas, from an I420 frame.
void expect_written_colour(const Frame& frame, int64_t x, int64_t y, WrittenColour expected) {
  ASSERT_EQ(frame.source.format, PixelFormat::I420);
  const auto sample = [&](size_t plane, int64_t step) {
    const Tensor dense(frame.planes[plane]);
    return static_cast<double>(dense.values<uint8_t>()[y / step * dense.shape()[2] + x / step]);
  };
  const bool is_full = frame.source.range == YuvRange::Full;
  const double luma = is_full ? sample(0, 1) : (sample(0, 1) - 16) * 255 / 219;
  const double chroma_scale = is_full ? 1 : 255.0 / 224;
  const bool is_709 = frame.source.matrix == YuvMatrix::Bt709;
  const double kr = is_709 ? 0.2126 : 0.299;
  const double kb = is_709 ? 0.0722 : 0.114;
  const double red = luma + 2 * (1 - kr) * (sample(2, 2) - 128) * chroma_scale;
  const double blue = luma + 2 * (1 - kb) * (sample(1, 2) - 128) * chroma_scale;
  EXPECT_NEAR(red, expected[0], 5) << x << ", " << y;
  EXPECT_NEAR((luma - kr * red - kb * blue) / (1 - kr - kb), expected[1], 5) << x << ", " << y;
  EXPECT_NEAR(blue, expected[2], 5) << x << ", " << y;
}

class VideoWriting : public ::testing::Test {
 protected:
  std::vector<Frame> written_and_read(const std::vector<Frame>& frames,
                                      const std::string& name = "a.mp4") {
    VideoWriter writer(folder.path() / name);
    for (const Frame& frame : frames) writer.write(frame);
    writer.finish();
    return read(name);
  }

  std::vector<Frame> read(const std::string& name) {
    Source source((folder.path() / name).string());
    std::vector<Frame> frames;
    while (std::optional<Frame> frame = source.next()) frames.push_back(*frame);
    return frames;
  }

  void expect_times(const std::vector<double>& given, const std::vector<double>& expected,
                    const std::string& name = "a.mp4") {
    std::vector<Frame> frames(given.size(), plain_frame({}, kWrittenRgb));
    for (size_t i = 0; i < given.size(); ++i) frames[i].time = given[i];
    frames = written_and_read(frames, name);
    ASSERT_EQ(frames.size(), expected.size()) << name;
    for (size_t i = 0; i < frames.size(); ++i)
      EXPECT_NEAR(frames[i].time, expected[i], 1e-3) << name;
  }

  size_t file_count() const {
    return std::distance(std::filesystem::directory_iterator(folder.path()), {});
  }

  ocellus::testing::ScratchFolder folder;
};

std::vector<Frame> frames_of_each_format(FrameSize size) {
  std::vector<Frame> frames = {plain_frame({PixelFormat::Rgb}, kWrittenRgb, size),
                               plain_frame({PixelFormat::Bgr}, kWrittenRgb, size)};
  for (const PixelFormat format : {PixelFormat::Nv12, PixelFormat::Nv21, PixelFormat::I420,
                                   PixelFormat::Yuyv, PixelFormat::Uyvy}) {
    if (size.width % 2 != 0 && format >= PixelFormat::Yuyv) continue;
    frames.push_back(plain_frame({format, YuvMatrix::Bt709}, kWrittenYuv709, size));
    frames.push_back(
        plain_frame({format, YuvMatrix::Bt601, YuvRange::Full}, kWrittenFullYuv601, size));
  }
  return frames;
}

TEST_F(VideoWriting, EachFormatKeepsItsColoursInEachContainer) {
  for (const char* name : {"a.mp4", "a.MOV", "a.m4v", "a.mkv", "a.webm", "a.avi", "a.ts"}) {
    EXPECT_TRUE(is_video_name(name));
    for (const Frame& frame : frames_of_each_format({64, 48})) {
      SCOPED_TRACE(std::string(name) + " " + std::to_string(static_cast<int>(frame.source.format)));
      expect_written_colour(written_and_read(std::vector(12, frame), name).at(11), 30, 20,
                            kWrittenRgb);
    }
  }
}

TEST_F(VideoWriting, LaterFramesAreConvertedToTheColoursOfTheFirst) {
  std::vector<Frame> frames = frames_of_each_format({64, 48});
  for (int first = 0; first < 4; ++first) {
    for (const Frame& frame : written_and_read(frames))
      expect_written_colour(frame, 30, 20, kWrittenRgb);
    std::ranges::rotate(frames, frames.begin() + 1);
  }
}

TEST_F(VideoWriting, GreyKeepsItsLevelInEitherRange) {
  const Frame full = plain_frame({PixelFormat::Grey}, {240});
  const Frame limited = plain_frame({.format = PixelFormat::Grey, .is_limited_grey = true}, {222});
  for (const Frame& frame : written_and_read({full, limited}))
    expect_written_colour(frame, 30, 20, {240, 240, 240});
}

TEST_F(VideoWriting, AnOddSideGainsACopyOfItsEdge) {
  for (const FrameSize size : {FrameSize{33, 17}, FrameSize{1, 1}}) {
    for (const Frame& frame : frames_of_each_format(size)) {
      const Frame read = written_and_read({frame}).at(0);
      ASSERT_EQ(read.size(), (FrameSize{size.width + 1, size.height + 1}));
      expect_written_colour(read, size.width, size.height, kWrittenRgb);
    }
  }
}

TEST_F(VideoWriting, AFrameOfAnotherSizeStandsBetweenBlackBars) {
  for (const PixelFormat format : {PixelFormat::I420, PixelFormat::Nv12}) {
    const auto sized = [&](FrameSize size) {
      return plain_frame({format, YuvMatrix::Bt709}, kWrittenYuv709, size);
    };
    const auto frames = written_and_read({sized({128, 96}), sized({21, 63}), sized({400, 100})});
    ASSERT_EQ(frames.size(), 3);
    for (const int64_t x : {52, 75}) expect_written_colour(frames[1], x, 2, kWrittenRgb);
    for (const int64_t x : {43, 84}) expect_written_colour(frames[1], x, 48, {0, 0, 0});
    for (const int64_t y : {36, 59}) expect_written_colour(frames[2], 2, y, kWrittenRgb);
    for (const int64_t y : {27, 68}) expect_written_colour(frames[2], 64, y, {0, 0, 0});
  }
}

TEST_F(VideoWriting, AFrameThatDoesNotOwnItsMemoryIsCopiedWhateverItsStrides) {
  std::vector<uint8_t> bgra(64 * 48 * 4);
  for (size_t i = 0; i < bgra.size(); ++i) bgra[i] = i % 4 == 3 ? 0 : kWrittenRgb.at(2 - i % 4);
  VideoWriter writer(folder.path() / "a.mkv");
  writer.write({.planes = {TensorView(&bgra[2], {1, 48, 64, 3}, {0, 64 * 4, 4, -1})}});
  std::ranges::fill(bgra, 0);
  writer.finish();
  expect_written_colour(read("a.mkv").at(0), 30, 20, kWrittenRgb);
}

TEST_F(VideoWriting, EachFrameIsShownAtItsTimeFromTheFirst) {
  for (const char* name : {"a.mp4", "a.mkv", "a.webm", "a.avi", "a.ts"})
    expect_times({100, 100.1, 100.2, 103, 103.5}, {0, 0.1, 0.2, 3, 3.5}, name);
}

TEST_F(VideoWriting, ALongFirstGapDoesNotSlowTheLaterFrames) {
  for (const char* name : {"a.mp4", "a.avi"}) {
    expect_times({0, 0.4, 0.6, 0.8}, {0, 0.4, 0.6, 0.8}, name);
    expect_times({0, 3, 3.04, 3.08}, {0, 3, 3.04, 3.08}, name);
  }
}

TEST_F(VideoWriting, FramesWhoseTimesDoNotRiseFollowAtTheRate) {
  expect_times({0, 0, 0, 0}, {0, 0.04, 0.08, 0.12});
  expect_times({0, 0.1, 0.5, 0, 0.3}, {0, 0.1, 0.5, 0.6, 0.9});
}

TEST_F(VideoWriting, TheFileAppearsOnlyWhenItIsWholeAndKeepsTheModeOfTheOld) {
  const std::filesystem::path path = folder.write("a.mp4", "old");
  permissions(path, std::filesystem::perms(0640));
  VideoWriter(path).finish();
  {
    VideoWriter writer(path);
    for (int i = 0; i < 30; ++i) writer.write(plain_frame({}, kWrittenRgb));
    EXPECT_EQ(file_size(path), 3);
  }
  EXPECT_EQ(read("a.mp4").size(), 30);
  if (!testing::kIsWindows) {
    EXPECT_EQ(status(path).permissions(), std::filesystem::perms(0640));
  }
  EXPECT_EQ(file_count(), 1);
}

#ifndef _WIN32
TEST_F(VideoWriting, AFullDiskIsAnErrorThatLeavesTheOldFile) {
  const std::filesystem::path path = folder.write("a.mp4", "old");
  std::vector<uint8_t> noise(64 * 48 * 3);
  std::mt19937 random;
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{20000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string message;
  try {
    VideoWriter writer(path);
    for (int i = 0; i < 100; ++i) {
      std::ranges::generate(noise, std::ref(random));
      writer.write({.planes = {TensorView(noise.data(), {1, 48, 64, 3})}});
    }
    writer.finish();
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_NE(message.find("a.mp4: FFmpeg cannot write it: File too large"), std::string::npos)
      << message;
  EXPECT_EQ(file_size(path), 3);
  EXPECT_EQ(file_count(), 1);
}
#endif

TEST_F(VideoWriting, BadNamesAndFramesAreRefusedAndTheVideoGoesOn) {
  EXPECT_FALSE(is_video_name("a.png"));
  EXPECT_THROW(VideoWriter(folder.path() / "a.png"), Error);
  EXPECT_THROW(VideoWriter(folder.path() / "absent/a.mp4"), Error);
  const Frame good = plain_frame({PixelFormat::I420}, kWrittenYuv709);
  std::vector<Frame> bad(4, good);
  bad[0].planes.clear();
  bad[1].planes[2] = good.planes[0];
  bad[2].time = std::nan("");
  bad[3] = plain_frame({PixelFormat::Grey}, {0}, {20000, 1});
  const char* name = testing::kIsWindows ? "%d é.mp4" : "concat:%d é.mp4";
  VideoWriter writer(folder.path() / name);
  for (const Frame& frame : bad) EXPECT_THROW(writer.write(frame), Error);
  writer.write(good);
  writer.finish();
  writer.finish();
  EXPECT_THROW(writer.write(good), Error);
  EXPECT_EQ(read(name).size(), 1);
}

}  // namespace
}  // namespace ocellus::media
