#include "tools/run_model/draw.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"
#include "runtime/model_access.h"

namespace ocellus::cli {
namespace {

using Colour = std::array<double, 3>;
constexpr Colour kBoxColour = {0, 230, 90};
constexpr Colour kPointColour = {0, 220, 255};
constexpr Colour kMaskColour = {255, 0, 160};

enum class Mark : std::uint8_t { None, Boxes, Points, Mask };

Mark mark_of(const TensorInfo& output) {
  if (output.name.ends_with("boxes")) return Mark::Boxes;
  if (output.name.ends_with("points") || output.name.ends_with("landmarks")) return Mark::Points;
  return output.name.ends_with("mask") ? Mark::Mask : Mark::None;
}

struct Canvas {
  std::uint8_t* pixels;
  int64_t height;
  int64_t width;

  void blend(int64_t y, int64_t x, const Colour& colour, double opacity) const {
    for (int channel = 0; channel < 3; ++channel) {
      std::uint8_t& level = pixels[(y * width + x) * 3 + channel];
      level = std::lround(level + (colour[channel] - level) * opacity);
    }
  }

  /// Fills the rectangle between two corners, widened by `reach` all round.
  void fill(double x0, double y0, double x1, double y1, double reach, const Colour& colour) const {
    if (!std::isfinite(x0 + y0 + x1 + y1)) return;
    const auto edge = [](double at, int64_t extent) {
      return std::lround(std::clamp(at, 0.0, static_cast<double>(extent)));
    };
    for (int64_t y = edge(std::min(y0, y1) - reach, height);
         y < edge(std::max(y0, y1) + reach, height); ++y) {
      for (int64_t x = edge(std::min(x0, x1) - reach, width);
           x < edge(std::max(x0, x1) + reach, width); ++x)
        blend(y, x, colour, 1);
    }
  }

  double pen() const { return std::max(1.0, static_cast<double>(std::min(height, width)) / 500); }

  void draw_boxes(const Tensor& boxes) const {
    require(!boxes.shape().empty() && boxes.shape().back() == 4, "boxes must be [N, 4], not {}",
            to_string(boxes.shape()));
    const std::vector<double> all = to_doubles(boxes);
    for (size_t i = 0; i < all.size(); i += 4) {
      const double* box = &all[i];
      for (const int side : {0, 2}) {
        fill(box[side], box[1], box[side], box[3], pen(), kBoxColour);
        fill(box[0], box[side + 1], box[2], box[side + 1], pen(), kBoxColour);
      }
    }
  }

  void draw_points(const Tensor& points) const {
    const Shape& shape = points.shape();
    require(shape.size() >= 2 && shape.back() >= 2, "points must be [N, K, 2 or more], not {}",
            to_string(shape));
    const double reach = pen() * (shape[shape.size() - 2] > 32 ? 0.5 : 2);
    const std::vector<double> all = to_doubles(points);
    for (size_t i = 0; i < all.size(); i += shape.back())
      fill(all[i], all[i + 1], all[i], all[i + 1], reach, kPointColour);
  }

  void draw_mask(const Tensor& mask) const {
    Shape sides = mask.shape();
    std::erase(sides, 1);
    require(sides.size() == 2 && mask.size() > 0, "a mask must be one plane, not {}",
            to_string(mask.shape()));
    const std::vector<double> levels = to_doubles(mask);
    const double full = mask.type() == DataType::U8 ? 255 : 1;
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        const double level = levels[y * sides[0] / height * sides[1] + x * sides[1] / width] / full;
        if (level > 0) blend(y, x, kMaskColour, 0.45 * std::min(level, 1.0));
      }
    }
  }
};

FrameInput frame_of(const Model& model) {
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  require(!frames.empty(), "--draw needs an input that is a picture or a frame");
  require(std::ranges::any_of(model.outputs(),
                              [](const TensorInfo& y) { return mark_of(y) != Mark::None; }),
          "--draw needs an output whose name ends in boxes, points, landmarks or mask");
  return frames[0];
}

Model rgb_converter(const FrameSource& source) {
  Graph graph{.inputs = {{"frame"}}, .outputs = {{"picture"}}};
  graph.nodes.push_back(take_frames(graph, {"frame"}, "frame", source, "rgb"));
  graph.constants.push_back({"one", make_tensor(DataType::F32, {}, {1})});
  graph.nodes.push_back({"QuantizeLinear", {"rgb", "one"}, {"picture"}});
  return ModelAccess::make(std::move(graph));
}

}  // namespace

Painter::Painter(const Model& model, const SessionOptions& options)
    : model_(model), frame_(frame_of(model)), converter_(rgb_converter(frame_.source), options) {}

Tensor Painter::draw(const std::vector<Input>& inputs, const std::vector<Tensor>& outputs) {
  std::vector<Input> planes;
  for (const std::string& name : frame_.planes) {
    planes.push_back({converter_.model().inputs()[planes.size()].name,
                      std::ranges::find(inputs, name, &Input::name)->tensor});
  }
  const Tensor plain = frame_.source.format == PixelFormat::Rgb
                           ? borrow(std::get<TensorView>(planes[0].tensor))
                           : converter_.run(planes)[0];
  const NewTensor picture = allocate(DataType::U8, plain.shape());
  copy_densely(plain, picture.data);
  const Canvas canvas{picture.as<std::uint8_t>(), plain.shape()[1], plain.shape()[2]};
  for (const Mark layer : {Mark::Mask, Mark::Boxes, Mark::Points}) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (mark_of(model_.outputs()[i]) != layer) continue;
      in_context(fmt::format("cannot draw output '{}'", model_.outputs()[i].name), [&] {
        if (layer == Mark::Mask) canvas.draw_mask(outputs[i]);
        if (layer == Mark::Boxes) canvas.draw_boxes(outputs[i]);
        if (layer == Mark::Points) canvas.draw_points(outputs[i]);
      });
    }
  }
  return picture.tensor;
}

}  // namespace ocellus::cli
