#include "runtime/import/preprocessing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/base/fail.h"
#include "runtime/import/frames.h"
#include "runtime/import/image_input.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

Tensor for_each_channel(const std::vector<float>& values, int64_t channels, std::string_view what) {
  if (values.size() != 1 && std::ssize(values) != channels) {
    fail(ErrorCode::InvalidInput, "{} has {} values, but the network has {} channel(s)", what,
         values.size(), channels);
  }
  std::vector<double> each(values.begin(), values.end());
  each.resize(channels, values[0]);
  if (std::ranges::any_of(
          each, [&](double x) { return !std::isfinite(x) || (x == 0 && what == "std"); })) {
    fail(ErrorCode::InvalidInput, "{} must be finite{}", what, what == "std" ? " and not 0" : "");
  }
  return make_tensor(DataType::F32, {channels}, each);
}

/// 255 if the user's figures are for levels of 0..1, and 1 if they are for 0..255. A mean of 0 or 1
/// and a deviation of 1 suit both scales, and alone they are for 0..255.
float scale_of_statistics(const Preprocessing& how) {
  const auto any = [](const std::vector<float>& values, float low, float high) {
    return std::ranges::any_of(values,
                               [&](float x) { return std::abs(x) > low && std::abs(x) < high; });
  };
  const bool has_fractions = any(how.mean, 0, 1) || any(how.std, 0, 1);
  if (has_fractions && (any(how.mean, 1, INFINITY) || any(how.std, 1, INFINITY))) {
    fail(
        ErrorCode::InvalidInput,
        "mean [{}] and std [{}] mix the scales of 0..1 and 0..255: give both on one scale, such as "
        "0.5 and 0.5, or 127.5 and 127.5",
        fmt::join(how.mean, ", "), fmt::join(how.std, ", "));
  }
  return has_fractions ? 255 : 1;
}

/// On the scale of 0..255, which a file's own figures are always on.
std::vector<float> in_levels(std::vector<float> given, float scale, const std::vector<float>& own,
                             float otherwise) {
  if (given.empty() && !own.empty()) return own;
  if (given.empty()) given = {otherwise};
  for (float& value : given) value *= scale;
  return given;
}

/// Exports from transformers leave even the channels open. They come first there.
bool is_open_picture(const TensorInfo& input) {
  return is_float(input.type) && input.shape && input.shape->size() == 4 && !as_image(input) &&
         (*input.shape)[0].size.value_or(1) == 1 && !(*input.shape)[1].size;
}

void check_sides(FrameSize size, std::string_view what) {
  if (std::min(size.width, size.height) >= 1 && std::max(size.width, size.height) <= kLongestSide)
    return;
  fail(ErrorCode::InvalidInput, "{} is {}x{}, but its sides must be from 1 to {}", what, size.width,
       size.height, kLongestSide);
}

/// The height and the width that a frame gets before its centre is cropped to `size`.
std::optional<Shape> size_before_crop(const Shape& size, const Preprocessing& how) {
  const auto expect = [](bool condition, std::string_view rule) {
    if (!condition) fail(ErrorCode::InvalidInput, "{}", rule);
  };
  if (const std::optional<double> fraction = how.crop_fraction) {
    expect(!how.resize, "give a crop fraction or a size to resize to, and not both");
    expect(how.fit == Fit::Crop, "a crop fraction needs the fit 'crop'");
    expect(*fraction >= kLeastCropFraction && *fraction <= 1,
           fmt::format("the crop fraction is {}, but must be from {} to 1", *fraction,
                       kLeastCropFraction));
    Shape larger = size;
    for (int64_t& side : larger) side = static_cast<int64_t>(static_cast<double>(side) / *fraction);
    return larger;
  }
  if (!how.resize) return std::nullopt;
  const auto [width, height] = *how.resize;
  check_sides(*how.resize, "the size to resize to");
  expect(how.fit == Fit::Crop || how.fit == Fit::Stretch,
         "resizing before a crop needs the fit 'crop' or 'stretch'");
  expect(height >= size[0] && width >= size[1],
         fmt::format("the size to resize to is {}x{}, but must be at least the network's {}x{}",
                     width, height, size[1], size[0]));
  return Shape{height, width};
}

std::string fit_frame(GraphEditor& builder, const std::string& frame, const Shape& size,
                      const Preprocessing& how) {
  Node fit{"FitBox",
           {frame},
           {builder.prefix + "box"},
           {{"size", size}, {"fit", name_in(kFitNames, how.fit)}}};
  if (how.whole_pixels) fit.attributes["whole_pixels"] = 1;
  if (const std::optional<Shape> larger = size_before_crop(size, how)) {
    fit.attributes["resize"] = *larger;
    fit.attributes["rounding"] = how.crop_rounding == CropRounding::Even ? "even" : "down";
  }
  if (how.batch) fit.outputs.push_back(builder.prefix + "numbers");
  builder.add_node(fit);
  Names inputs = fit.outputs;
  inputs.insert(inputs.begin(), frame);
  Attributes resizing = {{"size", size},
                         {"sampling", "half_pixel"},
                         {"extrapolation", how.pad},
                         {"antialias", int64_t{how.antialias}}};
  if (how.interpolation == Interpolation::Bicubic) {
    if (!how.antialias)
      fail(ErrorCode::InvalidInput, "bicubic resizing is Pillow's, so it needs antialiasing");
    resizing["method"] = "bicubic";
  }
  if (how.interpolation == Interpolation::Bicubic || (how.whole_levels && how.antialias))
    resizing["whole_levels"] = 1;
  return builder.add("CropResize", inputs, resizing);
}

/// From a frame, as floats, to what the network took as `input`.
std::string convert_picture(GraphEditor& builder, std::string x, const TensorInfo& input,
                            const ImageInput& image, const Preprocessing& how) {
  if (image.height && image.width) {
    x = fit_frame(builder, x, {*image.height, *image.width}, how);
  } else if (how.fit != Fit::Stretch || how.resize || how.crop_fraction) {
    fail(ErrorCode::InvalidInput,
         "input '{}' is {}, so there is no size to fit frames to: fix its shape first", input.name,
         to_string(input));
  }
  const auto named = [&](const char* name, const Tensor& tensor) {
    return builder.constant(tensor, builder.prefix + name);
  };
  if (image.channels == 1) {
    // Luma, by ITU-R BT.601.
    x = builder.add("Mul",
                    {x, named(kLumaName, make_tensor(DataType::F32, {3}, {0.299, 0.587, 0.114}))});
    x = builder.add("ReduceSum", {x, builder.integers({3})});
  }
  const float scale = scale_of_statistics(how);
  x = builder.add("NormalizePlanarYUV",
                  {x,
                   named("mean", for_each_channel(in_levels(how.mean, scale, input.mean, 0),
                                                  image.channels, "mean")),
                   named("std", for_each_channel(in_levels(how.std, scale, input.std, 1),
                                                 image.channels, "std"))},
                  {{"layout", "nhwc"}});
  if (image.channels_first) x = builder.transpose(x, {0, 3, 1, 2});
  if (is_float(input.type)) return builder.cast(x, input.type);
  const bool is_quantised = !input.scale.empty() && !input.zero_point.empty();
  return builder.add(
      "QuantizeLinear",
      {x, named("scale", make_tensor(DataType::F32, {}, {is_quantised ? input.scale[0] : 1})),
       named("zero_point",
             make_integer_tensor(input.type, {}, {is_quantised ? input.zero_point[0] : 0}))});
}

PreprocessedInput preprocess_input(GraphEditor& builder, const std::string& name,
                                   const Preprocessing& how) {
  Graph& graph = builder.graph;
  const size_t position = position_of(graph.inputs, name, "input");
  fix_picture_size(graph.inputs[position], how);
  const TensorInfo input = graph.inputs[position];
  const std::optional<ImageInput> image = as_image(input);
  if (!image) {
    fail(ErrorCode::InvalidInput, "input '{}' is {}, which is not one image of 1 or 3 channels",
         input.name, to_string(input));
  }
  const std::string prefix = name + "/preprocessing/";
  redirect_input(graph, name, prefix + "result");
  Node converter = take_frames(graph, {name}, name, how.source, prefix + "frame", how.batch);
  if (image->channels == 3) converter.attributes["order"] = name_in(kOrderNames, how.order);
  builder.add_node(std::move(converter));
  const std::string outer_prefix = std::exchange(builder.prefix, prefix);
  const std::string picture = convert_picture(builder, prefix + "frame", input, *image, how);
  if (how.batch) builder.add("ocellus.EachSample", {picture}, {{"depth", 0}});
  builder.prefix = outer_prefix;
  graph.nodes.back().outputs[0] = prefix + "result";
  // Where the network leaves an extent open nothing is stretched, so the other must match.
  if (auto& shape = graph.inputs[position].shape; shape && !(image->height && image->width)) {
    (*shape)[1].size = image->height;
    (*shape)[2].size = image->width;
  }
  return {prefix + "frame", prefix + "box"};
}

}  // namespace

void set_resize(Preprocessing& how, const std::vector<int64_t>& sides) {
  if (sides.empty() || sides.size() > 2)
    fail(ErrorCode::InvalidInput, "resize must be the shorter side, or a width and a height");
  how.resize = {sides.front(), sides.back()};
  how.crop_fraction.reset();
  how.fit = sides.size() == 1 ? Fit::Crop : Fit::Stretch;
}

void set_crop_fraction(Preprocessing& how, double fraction) {
  how.resize.reset();
  how.crop_fraction = fraction;
  how.fit = Fit::Crop;
}

void fix_picture_size(TensorInfo& input, const Preprocessing& how) {
  if (!how.size || !input.shape || input.shape->size() != 4) return;
  const auto [width, height] = *how.size;
  check_sides(*how.size, "the network's size");
  TensorInfo fixed = input;
  std::vector<Dimension>& shape = *fixed.shape;
  if (is_open_picture(input)) shape[1] = {3};
  const std::optional<ImageInput> image = as_image(fixed);
  if (!image) return;
  if (image->height.value_or(height) != height || image->width.value_or(width) != width) {
    fail(ErrorCode::InvalidInput,
         "input '{}' is {}, but the preprocessing is for {}x{}: export the model at that size, or "
         "give the mean, the std and the crop fraction in place of the file",
         input.name, to_string(input), width, height);
  }
  shape[0] = {1};
  shape[image->channels_first ? 2 : 1] = {height};
  shape[image->channels_first ? 3 : 2] = {width};
  input = std::move(fixed);
}

std::optional<ImageInput> as_image(const TensorInfo& input) {
  if (!input.shape || input.shape->size() != 4 || (*input.shape)[0].size.value_or(1) != 1)
    return std::nullopt;
  const std::vector<Dimension>& shape = *input.shape;
  for (const int64_t channels : {3, 1}) {
    if (shape[1].size == channels) return ImageInput{true, channels, shape[2].size, shape[3].size};
    if (shape[3].size == channels) return ImageInput{false, channels, shape[1].size, shape[2].size};
  }
  return std::nullopt;
}

void join_samples(GraphEditor& builder) {
  Graph& graph = builder.graph;
  for (Node& node : graph.nodes) {
    if (node.op == "ocellus.EachSample" || node.op == "ocellus.JoinSamples")
      node.attributes["depth"] = std::min<int64_t>(node.integer("depth"), INT32_MAX) + 1;
  }
  for (TensorInfo& output : graph.outputs) {
    const std::string name = output.name;
    rename_tensor(graph, name, name + "/sample");
    builder.add_node({"ocellus.JoinSamples", {name + "/sample"}, {name}, {{"depth", 0}}});
    output.name = name;
    output.shape.reset();
  }
}

Model with_plain_levels(const Model& model, const std::string& name) {
  Graph graph = ModelAccess::graph(model);
  TensorInfo& input = graph.inputs[position_of(graph.inputs, name, "input")];
  if (!input.std.empty() || input.scale.empty() || input.zero_point.empty()) return model;
  // These undo the quantisation. As the input's own figures they are on the scale of 0..255.
  input.mean = {static_cast<float>(input.zero_point[0])};
  input.std = {1 / input.scale[0]};
  return ModelAccess::reopen(std::move(graph));
}

std::vector<PreprocessedInput> add_preprocessing(GraphEditor& builder,
                                                 const Preprocessing& preprocessing) {
  Graph& graph = builder.graph;
  std::vector<std::string> names = preprocessing.inputs;
  for (const TensorInfo& input : graph.inputs) {
    const bool is_picture = as_image(input) || (preprocessing.size && is_open_picture(input));
    if (preprocessing.inputs.empty() && is_picture) names.push_back(input.name);
  }
  for (const FrameInput& frame : find_frame_inputs(graph)) {
    if (frame.converter && std::ranges::count(names, frame.planes[0]) > 0) {
      fail(ErrorCode::InvalidInput,
           "the model takes frames, and has its preprocessing already; only its source can change");
    }
  }
  if (names.empty()) {
    fail(ErrorCode::InvalidInput,
         "preprocessing needs an input that is one image of 1 or 3 channels, and the model has "
         "none");
  }
  graph.has_default_sizes = false;
  if (preprocessing.batch) join_samples(builder);
  std::vector<PreprocessedInput> inputs;
  inputs.reserve(names.size());
  for (const std::string& name : names)
    inputs.push_back(preprocess_input(builder, name, preprocessing));
  return inputs;
}

Model with_preprocessing(const Model& model, const Preprocessing& preprocessing) {
  GraphEditor builder(ModelAccess::graph(model), "");
  add_preprocessing(builder, preprocessing);
  return ModelAccess::make(std::move(builder.graph));
}

}  // namespace ocellus
