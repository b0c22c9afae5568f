// A run in tiles is compared with the same model's run on the whole picture.
#include <ocellus/import.h>
#include <ocellus/media/tiles.h>

#include "runtime/import/frames.h"
#include "runtime/media/tiles/tiled_model.h"
#include "runtime/model_access.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

using PictureLayers = std::function<std::string(TestGraph&, const std::string&)>;

/// From f32 [1, channels, height, width], of any size unless one is given.
Model picture_model(const PictureLayers& layers, std::optional<int64_t> side = {},
                    int64_t channels = 3) {
  TestGraph test;
  const std::vector<Dimension> shape = {{1}, {channels}, {side, "h"}, {side, "w"}};
  return test.output(layers(test, test.add_input({"x", DataType::F32, shape}))).model();
}

std::string scaled_by(TestGraph& test, const std::string& x, double factor, Attributes how) {
  return test.add("Resize", {x, "", test.constant(f32({4}, {1, 1, factor, factor}))},
                  std::move(how));
}

std::string two_layers(TestGraph& test, const std::string& x) {
  return add_convolution(test, test.add("Relu", {add_convolution(test, x, {3, 4, 5})}), {4, 3, 3});
}

std::string times_three(TestGraph& test, const std::string& x) {
  return test.add("DepthToSpace", {add_convolution(test, two_layers(test, x), {3, 27, 3})},
                  {{"blocksize", 3}});
}

void expect_as_whole(const Model& model, const std::vector<Input>& inputs, int64_t side) {
  const Outputs whole = Session(model, on_host()).run(inputs);
  media::TiledSession session(model, side, on_host());
  media::TiledOutputs tiled;
  EXPECT_EQ(log_of([&] { tiled = session.run(inputs); }, LogLevel::Warning), "");
  EXPECT_FALSE(tiled.is_blended);
  for (size_t i = 0; i < whole.size(); ++i) EXPECT_TRUE(near(tiled.tensors.at(i), whole[i], 1e-4));
}

void expect_as_whole(const PictureLayers& layers, int64_t height = 131, int64_t width = 150) {
  expect_as_whole(picture_model(layers), {{"x", random_tensor({1, 3, height, width}, 1)}}, 64);
}

/// The warning of a run that has to blend.
std::string reason_for_blending(const PictureLayers& layers) {
  media::TiledSession session(picture_model(layers), 96, on_host());
  return log_of(
      [&] { EXPECT_TRUE(session.run({{"x", random_tensor({1, 3, 192, 256}, 1)}}).is_blended); },
      LogLevel::Warning);
}

TEST(TiledSession, ConvolutionsHaveNoSeams) {
  expect_as_whole(two_layers);
  expect_as_whole([](TestGraph& test, const std::string& x) {
    return add_convolution(test, add_convolution(test, x, {3, 3, 3, 1, 3, 7}), {3, 2, 3});
  });
}

TEST(TiledSession, AnOutputMayHaveAnotherScale) {
  expect_as_whole(times_three);
  expect_as_whole([](TestGraph& test, const std::string& x) {
    return add_convolution(test, add_convolution(test, x, {3, 4, 3, 2}), {4, 3, 3, 3});
  });
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const double factor : {0.5, 1.5, 3.0}) {
      SCOPED_TRACE(mode + std::to_string(factor));
      expect_as_whole([&](TestGraph& test, const std::string& x) {
        return two_layers(test, scaled_by(test, x, factor, {{"mode", mode}}));
      });
    }
  }
}

TEST(TiledSession, AnOutputMayLoseItsBorder) {
  expect_as_whole([](TestGraph& test, const std::string& x) {
    return test.add("Conv", {two_layers(test, x), add_weights(test, {3, 3, 9, 5}, 135)});
  });
}

TEST(TiledSession, TilesStartWhereThePoolsOfAUNetDo) {
  expect_as_whole(
      [](TestGraph& test, const std::string& x) {
        const Attributes halving = {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}};
        const std::string half = two_layers(test, test.add("MaxPool", {x}, halving));
        const std::string quarter =
            add_convolution(test, test.add("AveragePool", {half}, halving), {3, 3, 3});
        const std::string up =
            test.add("ConvTranspose", {quarter, add_weights(test, {3, 3, 4, 4}, 12)},
                     {{"strides", Shape{2, 2}}, {"pads", Shape{1, 1, 1, 1}}});
        const std::string both = test.add("Concat", {up, half}, {{"axis", 1}});
        return add_convolution(test, scaled_by(test, both, 2, {{"mode", "linear"}}), {6, 3, 3});
      },
      132, 204);
}

TEST(TiledSession, PaddingThatDependsOnTheSizeIsTheWholePictures) {
  for (const int64_t height : {129, 130, 131, 132}) {
    expect_as_whole(
        [](TestGraph& test, const std::string& x) {
          return test.add("Conv", {x, add_weights(test, {2, 3, 7, 7}, 147)},
                          {{"auto_pad", "SAME_UPPER"}, {"strides", Shape{4, 4}}});
        },
        height);
  }
}

TEST(TiledSession, BordersMayBeReflectedOrAveraged) {
  for (const char* mode : {"reflect", "edge", "constant"}) {
    expect_as_whole([&](TestGraph& test, const std::string& x) {
      const std::string padded =
          test.add("Pad", {x, test.integers({0, 0, 4, 4, 0, 0, 4, 4})}, {{"mode", mode}});
      return test.add("AveragePool",
                      {test.add("Conv", {padded, add_weights(test, {3, 3, 9, 9}, 243)})},
                      {{"kernel_shape", Shape{5, 5}}, {"pads", Shape{2, 2, 2, 2}}});
    });
  }
}

TEST(TiledSession, LayersOnEachPixelsChannelsNeedNoMargin) {
  expect_as_whole([](TestGraph& test, const std::string& x) {
    const std::string pixels = test.transpose(two_layers(test, x), {0, 2, 3, 1});
    return test.add("Softmax", {test.add("MatMul", {pixels, add_weights(test, {3, 7}, 3)})});
  });
}

TEST(TiledSession, CutsEveryPictureAndPassesTheOtherInputsOn) {
  TestGraph test;
  const auto picture = [&](const char* name, int64_t channels) {
    return test.add_input(
        {name, DataType::F32, std::vector<Dimension>{{1}, {{}, "h"}, {{}, "w"}, {channels}}});
  };
  const std::string gain = test.add_input({"gain", DataType::F32, to_dimensions({1})});
  const std::string masked = test.add("Mul", {picture("raw", 4), picture("mask", 1)});
  const std::string planes = test.transpose(test.add("Mul", {masked, gain}), {0, 3, 1, 2});
  test.output(add_convolution(test, planes, {4, 3, 5}))
      .output(add_convolution(test, planes, {4, 1, 3, 2}));
  expect_as_whole(test.model(),
                  {{"mask", random_tensor({1, 70, 101, 1}, 1)},
                   {"raw", random_tensor({1, 70, 101, 4}, 2)},
                   {"gain", f32({1}, {3})}},
                  32);
}

TEST(TiledSession, TakesFramesOfEachFormatWithOddSizesAndPaddedRows) {
  for (size_t format = 0; format < kPixelFormatNames.size(); ++format) {
    SCOPED_TRACE(kPixelFormatNames[format]);
    const FrameSource source{static_cast<PixelFormat>(format)};
    const Model model =
        with_preprocessing(picture_model(two_layers), {.std = {255}, .source = source});
    std::vector<Tensor> memory;
    std::vector<Input> planes;
    for (const Shape& shape :
         plane_shapes(source.format, {source.format >= PixelFormat::Yuyv ? 102 : 101, 77})) {
      const int64_t pitch = shape[2] * shape[3] + 5;
      memory.push_back(random_tensor({shape[1], pitch}, memory.size(), DataType::U8));
      planes.push_back(
          {model.inputs()[planes.size()].name,
           TensorView(DataType::U8, memory.back().data(), shape, {0, pitch, shape[3], 1})});
    }
    expect_as_whole(model, planes, 33);
  }
}

TEST(TiledSession, ANetworkOfAFixedSizeRunsOnEveryPixelOfAFrame) {
  const Preprocessing how = {.std = {255}};
  const std::vector<Input> frame = {{"x", random_tensor({1, 75, 110, 3}, 1, DataType::U8)}};
  const Outputs whole =
      Session(with_preprocessing(picture_model(times_three), how), on_host()).run(frame);
  const Model fixed = with_preprocessing(picture_model(times_three, 32), how);
  media::TiledSession session(fixed, 0, on_host());
  EXPECT_TRUE(near(session.run(frame).tensors.at(0), whole[0], 1e-4));
  EXPECT_EQ(session.run({{"x", random_tensor({1, 9, 50, 3}, 1, DataType::U8)}}).tensors[0].shape(),
            (Shape{1, 3, 27, 150}));
  EXPECT_TRUE(fails_with([&] { media::TiledSession(fixed, 64); }, {"32x32", "64"}));
}

TEST(TiledSession, PicturesOfManySizesCompileOnce) {
  media::TiledSession session(picture_model(two_layers), 64, on_opencl());
  session.run({{"x", random_tensor({1, 3, 150, 131}, 1)}});
  const auto compiled = session.session().counters().programs_compiled;
  const std::vector<Input> other = {{"x", random_tensor({1, 3, 201, 97}, 2)}};
  EXPECT_TRUE(near(session.run(other).tensors[0],
                   Session(picture_model(two_layers), on_host()).run(other)[0], 1e-3));
  EXPECT_EQ(session.session().counters().programs_compiled, compiled);
}

TEST(TiledSession, SaysWhichNodeKeepsTilesFromBeingExact) {
  const auto names = [](const std::string& text, const char* what) {
    return text.find("blended") != std::string::npos && text.find(what) != std::string::npos;
  };
  EXPECT_PRED2(names, reason_for_blending([](TestGraph& test, const std::string& x) {
                 return test.add("Mul", {x, test.add("GlobalAveragePool", {x})});
               }),
               "GlobalAveragePool");
  EXPECT_PRED2(names, reason_for_blending([](TestGraph& test, const std::string& x) {
                 const std::string ones = test.constant(filled({3}, 1));
                 return test.add("InstanceNormalization", {two_layers(test, x), ones, ones});
               }),
               "InstanceNormalization");
  EXPECT_PRED2(names, reason_for_blending([](TestGraph& test, const std::string& x) {
                 return scaled_by(
                     test, x, 2,
                     {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}});
               }),
               "Resize");
  EXPECT_PRED2(names, reason_for_blending([](TestGraph& test, const std::string& x) {
                 const std::string small =
                     test.add("Resize", {x, "", "", test.integers({1, 3, 64, 64})});
                 return test.add("Resize", {small, "", "", test.add("Shape", {x})});
               }),
               "Resize");
  EXPECT_PRED2(names, reason_for_blending([](TestGraph& test, const std::string& x) {
                 const std::string width =
                     test.add("Gather", {test.add("Shape", {x}), test.scalar(3, DataType::I64)});
                 const std::string places = test.add(
                     "Range", {test.scalar(0), test.cast(width, DataType::F32), test.scalar(1)});
                 return test.add("Add", {x, places});
               }),
               "by its place");
  EXPECT_PRED2(names, reason_for_blending([](TestGraph& test, const std::string& x) {
                 return add_convolution(test, x, {3, 3, 3, 1, 1, 60});
               }),
               "120 pixels");
}

TEST(TiledSession, BlendedTilesPassIntoEachOtherGradually) {
  // Each tile of a ramp from 0 to 1 gets its own mean, so there would be steps of 0.1 or more.
  const Model model = picture_model(
      [](TestGraph& test, const std::string& x) {
        return test.add("Add", {test.add("Sub", {x, x}), test.add("GlobalAveragePool", {x})});
      },
      {}, 1);
  Values ramp;
  for (int y = 0; y < 400; ++y) {
    for (int x = 0; x < 400; ++x) ramp.push_back((x + y) / 800.0);
  }
  const Values means = to_doubles(media::TiledSession(model, 128, on_host())
                                      .run({{"x", f32({1, 1, 400, 400}, ramp)}})
                                      .tensors[0]);
  ASSERT_EQ(means.size(), ramp.size());
  double largest = 0;
  for (size_t i = 400; i < means.size(); ++i) {
    largest = std::max(largest, std::abs(means[i] - means[i - 400]));
    if (i % 400 > 0) largest = std::max(largest, std::abs(means[i] - means[i - 1]));
  }
  EXPECT_LT(largest, 0.01);
  EXPECT_GT(means.back() - means.front(), 0.6);
}

TEST(TiledSession, RefusesAModelThatGivesNoPicture) {
  const Model classifier = picture_model([](TestGraph& test, const std::string& x) {
    return test.add("Flatten", {test.add("GlobalAveragePool", {x})});
  });
  EXPECT_TRUE(fails_with([&] { media::TiledSession{classifier}; }, {"[1, 3]", "no picture"}));
  EXPECT_TRUE(fails_with([&] { media::TiledSession{doubler()}; }, {"takes a picture"}));
  const Model turning = picture_model(
      [](TestGraph& test, const std::string& x) { return test.transpose(x, {0, 1, 3, 2}); });
  EXPECT_TRUE(fails_with(
      [&] { media::TiledSession(turning, 32, on_host()).run({{"x", filled({1, 3, 80, 80}, 1)}}); },
      {"no picture"}));
}

TEST(TiledSession, WarnsOfShrinkingOnlyWhereTheOutputIsAPicture) {
  const auto warning = [](const PictureLayers& layers, FrameSize size, int64_t channels = 3) {
    const Model model = with_preprocessing(picture_model(layers, 32, channels), {});
    return media::shrinking_warning(model, size).value_or("");
  };
  const std::string text = warning(times_three, {640, 480});
  for (const char* word : {"640x480", "32x32", "--tile"})
    EXPECT_NE(text.find(word), std::string::npos) << text;
  EXPECT_EQ(warning(times_three, {32, 20}), "");
  const auto luma = [](TestGraph& test, const std::string& x) {
    return add_convolution(test, x, {1, 1, 3});
  };
  EXPECT_NE(warning(luma, {640, 480}, 1), "");
  const auto mask = [](TestGraph& test, const std::string& x) {
    return add_convolution(test, x, {3, 1, 3});
  };
  EXPECT_EQ(warning(mask, {640, 480}), "");
  const auto classes = [](TestGraph& test, const std::string& x) {
    return test.add("Softmax", {two_layers(test, x)}, {{"axis", 1}});
  };
  EXPECT_EQ(warning(classes, {640, 480}), "");
}

}  // namespace
}  // namespace ocellus::testing
