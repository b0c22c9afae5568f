#include "runtime/media/output_pictures.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/thread_pool.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

/// A smaller tensor of floats is more likely a table.
constexpr int64_t kLeastSideOfPicture = 32;

struct OutputLayout {
  Shape upright;  ///< 1, height, width, channels.
  bool is_channels_last = false;
};

std::optional<OutputLayout> picture_layout(const Tensor& output, int64_t least_side) {
  constexpr int64_t kLongestSide = 1'000'000;  // libpng refuses more.
  const Shape& shape = output.shape();
  if (shape.size() != 4 || shape[0] != 1 || output.size() == 0) return std::nullopt;
  const bool is_last = shape[3] == 1 || shape[3] == 3 || shape[3] == 4;
  const Shape upright = is_last ? shape : Shape{1, shape[2], shape[3], shape[1]};
  const auto [shorter, longer] = std::minmax(upright[1], upright[2]);
  if (shorter * longer > kMaxPixels || longer > kLongestSide) return std::nullopt;
  const bool is_bytes = output.type() == DataType::U8;
  const bool fits = (upright[3] == 1 || upright[3] == 3) && shorter >= least_side &&
                    (is_bytes || is_float(output.type()));
  if (!fits && !(is_bytes && is_last)) return std::nullopt;
  return OutputLayout{upright, is_last};
}

template <class T>
float float_of(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_float(value);
  } else {
    return static_cast<float>(value);
  }
}

/// Calls `action` with the elements, which are bytes or floats.
template <class Action>
auto with_levels(const Tensor& output, const Action& action) {
  if (output.type() == DataType::U8) return action(output.values<std::uint8_t>());
  if (output.type() == DataType::F16) return action(output.values<Half>());
  if (output.type() == DataType::F64) return action(output.values<double>());
  return action(output.values<float>());
}

float factor_of(const Tensor& output) {
  if (!is_float(output.type())) return 1;
  return with_levels(output, [](auto values) {
    return std::ranges::any_of(values, [](auto x) { return float_of(x) > 2; }) ? 1.0F : 255.0F;
  });
}

template <int kStep, class T>
void quantise_row(const T* from, int64_t count, float factor, std::uint8_t* to) {
  for (int64_t i = 0; i < count; ++i) {
    const float level = float_of(from[i]) * factor + 0.5F;
    to[i * kStep] = static_cast<std::uint8_t>(std::min(255.0F, std::max(0.0F, level)));
  }
}

Tensor quantised(const Tensor& output, const OutputLayout& layout, float factor) {
  if (output.type() == DataType::U8 && layout.is_channels_last) return output;
  const NewTensor picture = allocate(DataType::U8, layout.upright);
  const int64_t height = layout.upright[1];
  const int64_t width = layout.upright[2];
  const int64_t channels = layout.upright[3];
  with_levels(output, [&](auto values) {
    parallel_for(height, threads_for_bytes(std::ssize(output.bytes())), [&](size_t y) {
      std::uint8_t* row = picture.as<std::uint8_t>() + y * width * channels;
      if (layout.is_channels_last || channels == 1)
        return quantise_row<1>(&values[y * width * channels], width * channels, factor, row);
      for (int64_t c = 0; c < channels; ++c)
        quantise_row<3>(&values[(c * height + y) * width], width, factor, row + c);
    });
  });
  return picture.tensor;
}

/// Its result is near 0 on either scale, and so does not show which the model has.
bool is_nearly_black(const Frame& frame) {
  constexpr std::uint8_t kDarkest = 24;  // Video's black is 16.
  if (frame.planes.empty()) return false;
  const Tensor first(frame.planes[0]);
  return std::ranges::max(first.values<std::uint8_t>()) <= kDarkest;
}

bool is_stretch(const Node& node) {
  return node.op == "FitBox" && node.text("fit", "") == "stretch";
}

double proportions_of(FrameSize size) {
  return static_cast<double>(size.width) / static_cast<double>(size.height);
}

[[noreturn]] void refuse_to_show() {
  fail(ErrorCode::InvalidInput,
       "the model gives nothing to show: it is no detector, and no output is a picture or has a "
       "name that ends in boxes, points, landmarks or mask. For a segmenter, give its labels, or "
       "use --class-map or with_class_map");
}

}  // namespace

std::optional<Tensor> as_picture(const Tensor& output) {
  const std::optional<OutputLayout> layout = picture_layout(output, kLeastSideOfPicture);
  if (!layout) return std::nullopt;
  return quantised(output, *layout, factor_of(output));
}

Presenter::Presenter(const Model& model, const DrawOptions& options)
    : stretches_(std::ranges::any_of(ModelAccess::graph(model).nodes, is_stretch)) {
  if (can_draw(model)) {
    painter_.emplace(options);
  } else if (std::ranges::all_of(model.outputs(), [](const TensorInfo& output) {
               return output.shape && output.shape->size() != 4;
             })) {
    refuse_to_show();
  }
}

Frame Presenter::show(const Result& result) {
  if (painter_) return painter_->draw(result);
  const std::lock_guard lock(mutex_);
  for (const Tensor& output : result.outputs) {
    const std::optional<OutputLayout> layout = picture_layout(output, 1);
    if (!layout) continue;
    if (!factor_ && !is_nearly_black(result.frame)) factor_ = factor_of(output);
    const Tensor pixels = quantised(output, *layout, factor_.value_or(1));
    Frame shown = as_frame(pixels);
    shown.memory = TensorAccess::owner(pixels);
    shown.number = result.frame.number;
    shown.time = result.frame.time;
    if (stretches_ && !result.frame.planes.empty())
      shown.widening = proportions_of(result.frame.size()) / proportions_of(shown.size());
    return shown;
  }
  refuse_to_show();
}

}  // namespace ocellus::media
