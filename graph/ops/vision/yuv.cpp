// YuvToRgb, and its twin for frames that are not YUV.
#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

/// The shares of red and blue in luma, by ITU-R BT.601, BT.709 or BT.2020.
std::pair<double, double> luma_weights(const std::string& matrix) {
  if (matrix == "bt709") return {0.2126, 0.0722};
  if (matrix == "bt2020") return {0.2627, 0.0593};
  return {0.299, 0.114};
}

std::vector<Value> checked_planes(const Lowering& op, const std::string& format) {
  const Extents frame = op.input_of_rank(0, 4).shape;
  const Extents chroma = {frame[0], ceil_div(frame[1], 2), ceil_div(frame[2], 2), 1};
  std::vector<Extents> shapes = {with(frame, 3, 1), with(chroma, 3, 2)};
  if (format == "i420") shapes = {with(frame, 3, 1), chroma, chroma};
  if (format == "yuyv" || format == "uyvy") {
    require(frame[2] % 2 == 0, "{} needs an even width, not {}", format, frame[2]);
    shapes = {with(frame, 3, 2)};
  }
  require(op.input_count() == std::ssize(shapes), "{} has {} plane(s), but there are {} inputs",
          format, shapes.size(), op.input_count());
  std::vector<Value> planes;
  for (int i = 0; i < op.input_count(); ++i) {
    const Value& plane = planes.emplace_back(op.input(i));
    require(plane.type == DataType::U8 && plane.shape == shapes[i],
            "plane '{}' is {} {}, but {} of {}x{} needs u8 {}", op.node.inputs[i],
            name_of(plane.type), to_string(plane.shape), format, frame[2], frame[1],
            to_string(shapes[i]));
  }
  return planes;
}

/// Y, U and V of one pixel.
std::array<Expr, 3> sample(const std::vector<Value>& planes, const std::string& format,
                           const Indices& at) {
  if (planes.size() == 1) {
    const int luma = format == "yuyv" ? 0 : 1;
    const auto byte = [&](const Expr& x, int which) {
      return planes[0]({at[0], at[1], x, index(which)});
    };
    return {byte(at[2], luma), byte(at[2] / 2 * 2, 1 - luma), byte(at[2] / 2 * 2 + 1, 1 - luma)};
  }
  const auto chroma = [&](int plane, int channel) {
    return planes[plane]({at[0], at[1] / 2, at[2] / 2, index(channel)});
  };
  const Expr luma = planes[0](with(at, 3, index(0)));
  if (format == "i420") return {luma, chroma(1, 0), chroma(2, 0)};
  const int u = format == "nv12" ? 0 : 1;
  return {luma, chroma(1, u), chroma(1, 1 - u)};
}

void mark_finite(Lowering& op) {
  Value result = op.outputs()[0].value();
  result.is_finite = true;
  op.set_output(0, result);
}

void yuv_to_rgb(Lowering& op) {
  const std::string format = op.node.text("format", "nv12");
  const std::vector<Value> planes = checked_planes(op, format);
  const auto [red, blue] = luma_weights(op.node.text("matrix", "bt601"));
  const bool is_limited = op.node.text("range", "limited") == "limited";
  const double to_red = 2 * (1 - red) * (is_limited ? 255.0 / 224 : 1);
  const double to_blue = 2 * (1 - blue) * (is_limited ? 255.0 / 224 : 1);
  const double green = 1 - red - blue;
  // These stay data, so that one kernel serves every matrix.
  const Value factors = op.constant(make_tensor(
      DataType::F32, {4}, {to_red, to_blue * blue / green, to_red * red / green, to_blue}));
  op.slot(factors).is_kept = true;
  const auto factor = [&](int which) { return factors({index(which)}); };
  op.output(DataType::F32, with(planes[0].shape, 3, 3), [&](const Indices& at) {
    const std::array<Expr, 3> bytes = sample(planes, format, at);
    Expr y = cast(bytes[0], DataType::F32);
    if (is_limited) y = (y - 16) * (255.0 / 219);
    const Expr u = cast(bytes[1], DataType::F32) - 128;
    const Expr v = cast(bytes[2], DataType::F32) - 128;
    std::array<Expr, 3> colours = {y + v * factor(0), y - u * factor(1) - v * factor(2),
                                   y + u * factor(3)};
    if (op.node.text("order", "rgb") == "bgr") std::swap(colours[0], colours[2]);
    return clamp(
        select(equal(at[3], 0), colours[0], select(equal(at[3], 1), colours[1], colours[2])), 0,
        255);
  });
  if (planes[0].size() > 0) op.avoid_storing();
  mark_finite(op);
}

void pixels_to_rgb(Lowering& op) {
  const Value frame = op.input_of_rank(0, 4);
  const std::string format = op.node.text("format");
  const int64_t channels = format == "grey" ? 1 : 3;
  require(frame.type == DataType::U8 && frame.shape[3] == channels,
          "a {} frame must be u8 [N, H, W, {}], not {} {}", format, channels, name_of(frame.type),
          to_string(frame.shape));
  const bool swaps = format != op.node.text("order", "rgb");
  op.output(DataType::F32, with(frame.shape, 3, 3), [&](const Indices& at) {
    const Expr channel = channels == 1 ? index(0) : swaps ? 2 - at[3] : at[3];
    const Expr level = cast(frame(with(at, 3, channel)), DataType::F32);
    return op.node.text("range", "full") == "full" ? level
                                                   : clamp((level - 16) * (255.0 / 219), 0, 255);
  });
  mark_finite(op);
}

}  // namespace

void add_yuv(Operators& table) {
  table.emplace("ocellus.PixelsToRgb",
                Operator{1,
                         {required(one_of("format", {"rgb", "bgr", "grey"})),
                          one_of("order", {"rgb", "bgr"}), one_of("range", {"limited", "full"})},
                         pixels_to_rgb});
  table.emplace("YuvToRgb",
                Operator{{1, 3},
                         {one_of("format", {"nv12", "nv21", "i420", "yuyv", "uyvy"}),
                          one_of("matrix", {"bt601", "bt709", "bt2020"}),
                          one_of("range", {"limited", "full"}), one_of("order", {"rgb", "bgr"})},
                         yuv_to_rgb});
  for (const char* name : {"ocellus.PixelsToRgb", "YuvToRgb"})
    table.at(name).is_repeated_in_bodies = true;
}

}  // namespace ocellus
