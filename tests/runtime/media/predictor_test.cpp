#include <ocellus/media.h>

#include <fstream>

#include "runtime/import/frames.h"
#include "runtime/model_access.h"
#include "tests/support/testing.h"

namespace ocellus::media {
namespace {

/// From a frame to its brightest level. It fails on a level of 255, by an index out of range.
Model brightest_level(bool takes_batch) {
  GraphEditor builder;
  builder.add_input({"x", DataType::F32, to_dimensions({1, 2, 2, 3})});
  const std::string level = builder.cast(
      builder.add("Round", {builder.reshape(builder.add("ReduceMax", {"x"}), {1})}), DataType::I64);
  builder.add_output(builder.add("Gather", {builder.constant(testing::counting({255})), level}));
  return with_preprocessing(ModelAccess::make(builder.graph), {.std = {1}, .batch = takes_batch});
}

Source grey_video(const std::filesystem::path& path, const std::vector<int>& levels,
                  int64_t side = 4) {
  std::ofstream file(path, std::ios::binary);
  for (const int level : levels) file << std::string(side * side, static_cast<char>(level));
  file.close();
  return Source(path, {.format = PixelFormat::Grey, .size = FrameSize{side, side}});
}

/// For each stream its levels, and -1 for an error.
std::map<size_t, std::vector<int>> levels_by_stream(Stream stream) {
  std::map<size_t, std::vector<int>> levels;
  for (const Result& result : stream) {
    levels[result.stream].push_back(
        result.error.empty() ? static_cast<int>(to_doubles(result.outputs.at(0)).at(0)) : -1);
  }
  return levels;
}

TEST(Predictor, GivesEachSourceItsOwnResultsInOrder) {
  const testing::ScratchFolder folder;
  for (const bool takes_batch : {false, true}) {
    std::vector<Source> sources;
    sources.push_back(grey_video(folder.path() / "a.raw", {1, 2, 3, 4, 5, 6, 7}));
    sources.push_back(grey_video(folder.path() / "b.raw", {20, 21}));
    sources.push_back(grey_video(folder.path() / "c.raw", {30, 31, 32}, 6));
    // The stream outlives its predictor.
    Stream stream = Predictor(brightest_level(takes_batch), {.session = testing::on_host()})
                        .stream(std::move(sources));
    const std::map<size_t, std::vector<int>> expected = {
        {0, {1, 2, 3, 4, 5, 6, 7}}, {1, {20, 21}}, {2, {30, 31, 32}}};
    EXPECT_EQ(levels_by_stream(std::move(stream)), expected);
  }
}

TEST(Predictor, ARunThatFailsEndsItsSourceAlone) {
  const testing::ScratchFolder folder;
  const Predictor predictor(brightest_level(false), {.session = testing::on_host()});
  std::vector<Source> sources;
  sources.push_back(grey_video(folder.path() / "a.raw", {1, 255, 3, 255, 5}));
  sources.push_back(grey_video(folder.path() / "b.raw", {20, 21, 22}));
  const std::map<size_t, std::vector<int>> expected = {{0, {1, -1}}, {1, {20, 21, 22}}};
  EXPECT_EQ(levels_by_stream(predictor.stream(std::move(sources))), expected);

  Stream alone = predictor.stream(grey_video(folder.path() / "c.raw", {1, 255, 3}));
  EXPECT_TRUE(alone.next());
  EXPECT_THROW(alone.next(), Error);
  EXPECT_FALSE(alone.next());
}

TEST(Predictor, TakesEachFrameInItsOwnFormat) {
  const Predictor predictor(brightest_level(false), {.session = testing::on_host()});
  const std::vector<std::uint8_t> luma(16, 126);
  const std::vector<std::uint8_t> chroma(8, 128);
  Frame frame{.planes = {{luma.data(), {1, 4, 4, 1}}, {chroma.data(), {1, 2, 2, 2}}},
              .source = {PixelFormat::Nv12}};
  // (126 - 16) * 255 / 219 in the limited range.
  EXPECT_EQ(to_doubles(predictor(frame).outputs[0])[0], 128);
  EXPECT_EQ(to_doubles(to_rgb(frame)), std::vector<double>(48, 128));
  EXPECT_EQ(to_doubles(predictor(as_frame({luma.data(), {4, 4}})).outputs[0])[0], 126);
  frame.planes.pop_back();
  EXPECT_THROW(predictor(frame), Error);
}

TEST(Frames, BecomeRgbAsTheOperatorsMakeThem) {
  std::mt19937 random(1);
  for (const FrameSize size : {FrameSize{1, 1}, FrameSize{38, 35}, FrameSize{67, 5}}) {
    GraphEditor builder;
    builder.add_output(builder.add(
        "Identity",
        {builder.add_input({"x", DataType::F32, to_dimensions({1, size.height, size.width, 3})})}));
    const Predictor exact(with_preprocessing(ModelAccess::make(builder.graph), {.std = {1}}),
                          {.session = testing::on_reference()});
    for (size_t i = 0; i < kPixelFormatNames.size() * 2; ++i) {
      const bool is_limited = i % 2 == 0;
      Frame frame{.source = {static_cast<PixelFormat>(i / 2), static_cast<YuvMatrix>(i % 3),
                             is_limited ? YuvRange::Limited : YuvRange::Full, is_limited}};
      if (frame.source.format >= PixelFormat::Yuyv && size.width % 2 != 0) continue;
      std::vector<std::vector<std::uint8_t>> padded;
      for (const Shape& shape : plane_shapes(frame.source.format, size)) {
        const int64_t pitch = shape[2] * shape[3] + 5;
        std::ranges::generate(padded.emplace_back(pitch * shape[1]),
                              [&] { return random() % 256; });
        frame.planes.push_back({padded.back().data(), shape, {0, pitch, shape[3], 1}});
      }
      const std::vector<double> expected = to_doubles(exact(frame).outputs[0]);
      const std::vector<double> actual = to_doubles(to_rgb(frame));
      ASSERT_EQ(actual.size(), expected.size());
      // Half a level of rounding, and the 32nds in which it computes.
      for (size_t k = 0; k < actual.size(); ++k) ASSERT_NEAR(actual[k], expected[k], 0.6) << i;
    }
  }
}

}  // namespace
}  // namespace ocellus::media
