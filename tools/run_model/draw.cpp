#include "tools/run_model/draw.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "graph/base/fail.h"
#include "graph/model/graph_builder.h"
#include "runtime/model_access.h"
#include "tools/run_model/canvas.h"

namespace ocellus::cli {
namespace {

constexpr Colour kBoxColour = {0, 230, 90};
constexpr Colour kPointColour = {0, 220, 255};
constexpr Colour kMaskColour = {255, 0, 160};

enum class Mark : std::uint8_t { None, Boxes, Points, Mask };

Mark mark_of(const TensorInfo& output) {
  if (output.name.ends_with("boxes")) return Mark::Boxes;
  if (output.name.ends_with("points") || output.name.ends_with("landmarks")) return Mark::Points;
  return output.name.ends_with("mask") ? Mark::Mask : Mark::None;
}

void draw_boxes(const Canvas& canvas, const Tensor& boxes) {
  require(!boxes.shape().empty() && boxes.shape().back() == 4, "boxes must be [N, 4], not {}",
          to_string(boxes.shape()));
  const std::vector<double> all = to_doubles(boxes);
  for (size_t i = 0; i < all.size(); i += 4) canvas.outline(&all[i], kBoxColour);
}

double reach_of_points(const Canvas& canvas, int64_t count) {
  return canvas.pen() * (count > 32 ? 0.5 : 2);
}

void draw_points(const Canvas& canvas, const Tensor& points) {
  const Shape& shape = points.shape();
  require(shape.size() >= 2 && shape.back() >= 2, "points must be [N, K, 2 or more], not {}",
          to_string(shape));
  const double reach = reach_of_points(canvas, shape[shape.size() - 2]);
  const std::vector<double> all = to_doubles(points);
  for (size_t i = 0; i < all.size(); i += shape.back())
    canvas.fill(all[i], all[i + 1], all[i], all[i + 1], reach, kPointColour);
}

void draw_mask(const Canvas& canvas, const Tensor& mask) {
  Shape sides = mask.shape();
  std::erase(sides, 1);
  require(sides.size() == 2 && mask.size() > 0, "a mask must be one plane, not {}",
          to_string(mask.shape()));
  const double factor = mask.type() == DataType::U8 ? 1 : 255;
  std::vector<std::uint8_t> levels;
  for (const double level : to_doubles(mask))
    levels.push_back(level > 0 ? std::lround(std::min(level * factor, 255.0)) : 0);
  canvas.tint(levels.data(), sides[0], sides[1], kMaskColour);
}

/// Hues a golden angle apart, so that neighbouring classes differ most.
Colour colour_of(int64_t kind) {
  const double hue = 6 * std::fmod(0.4 + 0.381966 * std::fabs(static_cast<double>(kind)), 1);
  const auto level = [&](double shift) {
    return std::round(40 +
                      215 * std::clamp(std::fabs(std::fmod(hue + shift, 6) - 3) - 1, 0.0, 1.0));
  };
  return {level(0), level(4), level(2)};
}

/// A third field is a confidence. 17 points are taken for COCO's body, and are joined.
void draw_skeleton(const Canvas& canvas, const Detected& found) {
  constexpr size_t kBodyPoints = 17;
  constexpr std::pair<int, int> kLimbs[] = {
      {0, 1}, {0, 2},  {1, 3},  {2, 4},  {3, 5},   {4, 6},   {5, 6},   {5, 7},   {7, 9},
      {6, 8}, {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};
  const auto& points = found.points;
  const auto is_seen = [](const std::vector<double>& point) {
    return point.size() < 3 || point[2] >= 0.5;
  };
  for (const auto& [from, to] : kLimbs) {
    if (points.size() == kBodyPoints && is_seen(points[from]) && is_seen(points[to]))
      canvas.line(points[from][0], points[from][1], points[to][0], points[to][1],
                  colour_of(found.kind));
  }
  for (const std::vector<double>& point : points) {
    if (is_seen(point))
      canvas.fill(point[0], point[1], point[0], point[1],
                  reach_of_points(canvas, std::ssize(points)), kPointColour);
  }
}

void draw_masks(const Canvas& canvas, const Tensor& masks,
                const std::vector<Detected>& detections) {
  const Shape& shape = masks.shape();
  require(masks.type() == DataType::U8 && shape.size() == 3 && shape[0] == std::ssize(detections) &&
              shape[1] > 0 && shape[2] > 0,
          "masks must be u8 [boxes, h, w], not {} {}", name_of(masks.type()), to_string(shape));
  for (int64_t i = 0; i < shape[0]; ++i)
    canvas.tint(&masks.values<std::uint8_t>()[i * shape[1] * shape[2]], shape[1], shape[2],
                colour_of(detections[i].kind));
}

/// The best is drawn last, on top.
void draw_detections(const Canvas& canvas, const std::vector<Detected>& detections) {
  for (size_t i = detections.size(); i-- > 0;) {
    canvas.outline(detections[i].box.data(), colour_of(detections[i].kind));
    draw_skeleton(canvas, detections[i]);
  }
  for (size_t i = detections.size(); i-- > 0;) {
    const Detected& found = detections[i];
    canvas.caption(fmt::format("{} {:.2f}", found.name(), found.score), found.box[0], found.box[1],
                   colour_of(found.kind));
  }
}

void draw_result(const Canvas& canvas, const Result& result) {
  for (const Mark layer : {Mark::Mask, Mark::Boxes, Mark::Points}) {
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      const std::string& name = result.infos[i].name;
      const Tensor& output = result.outputs[i];
      in_context(fmt::format("cannot draw output '{}'", name), [&] {
        if (result.detections && layer == Mark::Mask && name == "masks")
          draw_masks(canvas, output, *result.detections);
        if (mark_of(result.infos[i]) != layer ||
            (result.detections && (name == "boxes" || name == "points")))
          return;
        if (layer == Mark::Mask) draw_mask(canvas, output);
        if (layer == Mark::Boxes) draw_boxes(canvas, output);
        if (layer == Mark::Points) draw_points(canvas, output);
      });
    }
  }
  if (result.detections) draw_detections(canvas, *result.detections);
}

FrameInput frame_of(const Model& model) {
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  require(!frames.empty(), "--draw needs an input that is a picture or a frame");
  require(std::ranges::any_of(model.outputs(),
                              [](const TensorInfo& y) { return mark_of(y) != Mark::None; }),
          "--draw needs an output whose name ends in boxes, points, landmarks or mask");
  return frames[0];
}

Model rgb_converter(const FrameSource& source) {
  GraphBuilder builder;
  const std::string frame = builder.add_input({"frame"});
  builder.add_node(take_frames(builder.graph, {frame}, frame, source, "rgb"));
  builder.add_output(builder.add("QuantizeLinear", {"rgb", builder.scalar(1)}));
  return ModelAccess::make(std::move(builder.graph));
}

}  // namespace

Painter::Painter(const Model& model, const SessionOptions& options)
    : frame_(frame_of(model)), converter_(rgb_converter(frame_.source), options) {}

Tensor Painter::draw(const std::vector<Input>& inputs, const Result& result) {
  std::vector<Input> planes;
  for (const std::string& name : frame_.planes) {
    planes.push_back({converter_.model().inputs()[planes.size()].name,
                      std::ranges::find(inputs, name, &Input::name)->tensor});
  }
  const auto convert = [&] {
    // PoCL 3.1 can abort if the painters of several streams run this kernel at once.
    static std::mutex turn;
    const std::lock_guard lock(turn);
    return converter_.run(planes)[0];
  };
  const Tensor plain = frame_.source.format == PixelFormat::Rgb
                           ? borrow(std::get<TensorView>(planes[0].tensor))
                           : convert();
  const NewTensor picture = allocate(DataType::U8, plain.shape());
  copy_densely(plain, picture.data);
  require(plain.shape()[0] == 1, "--draw takes one frame at a time, not {}", plain.shape()[0]);
  draw_result({picture.as<std::uint8_t>(), plain.shape()[1], plain.shape()[2]}, result);
  return picture.tensor;
}

}  // namespace ocellus::cli
