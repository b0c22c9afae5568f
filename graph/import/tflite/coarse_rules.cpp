// Operators whose integer kernels in LiteRT approximate, by more than a step: through a table of
// 512 straight pieces, or by rounding an argument. These rules approximate in the same way.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/import/tflite/whole.h"

namespace ocellus::tflite {
namespace {

constexpr int64_t kHalfRange = 32768;
constexpr int64_t kLastPlace = 2 * kHalfRange - 1;
constexpr int64_t kPieces = 512;
constexpr int64_t kPieceLength = 2 * kHalfRange / kPieces;

Whole stored(Translation& op, size_t position) { return widen(op, op.stored_input(position)); }

void set_output(const Whole& value) {
  value.op->set_stored_output(value.op->cast(value.name, value.op->input_info(0).type));
}

/// Places 0 to kLastPlace stand for the arguments from `first` to `last`.
struct Curve {
  std::function<float(float)> function;
  float first = 0;
  float last = 0;
  float steps_per_unit = kHalfRange;

  /// The ends of the pieces, raised by kHalfRange. Each is moved to halve its piece's worst error.
  Shape corners() const {
    const float length = (last - first) / kPieces;
    const auto steps = [&](float x) { return function(x) * steps_per_unit; };
    Shape all;
    for (int64_t piece = 0; piece <= kPieces; ++piece) {
      const float start = first + static_cast<float>(piece) * length;
      float corner = std::round(steps(piece < kPieces ? start : last));
      if (piece < kPieces) {
        const float end = steps(first + static_cast<float>(piece + 1) * length);
        const float sag = std::round((corner + end) / 2) - std::round(steps(start + length / 2));
        if (std::isfinite(sag)) corner -= std::round(sag / 2);
      }
      all.push_back(std::lround(std::fmin(std::fmax(corner + kHalfRange, 0), kLastPlace)));
    }
    return all;
  }

  Whole operator()(const Whole& place) const {
    const Whole table{place.op, place.op->integers(corners())};
    const Whole piece = place / kPieceLength;
    const Whole low = table.at(piece);
    const Whole rise = (table.at(piece + 1) - low) * (place - piece * kPieceLength);
    return (low * kPieceLength + rise + kPieceLength / 2) / kPieceLength - kHalfRange;
  }
};

float reach_of(const TensorInfo& info, int64_t value) {
  const float step = only_scale(info);
  return step * static_cast<float>(value - info.zero_point[0]);
}

/// `function` takes a real value, and the least and the greatest that the output can hold.
Rule through_table(const std::function<float(float, float, float)>& function) {
  return [function](Translation& op) {
    const float least = reach_of(op.output_info(), -kHalfRange);
    const float most = reach_of(op.output_info(), kHalfRange - 1);
    const Curve curve{[&](float x) { return function(x, least, most); },
                      reach_of(op.input_info(0), -kHalfRange),
                      reach_of(op.input_info(0), kHalfRange - 1), 2 * kHalfRange / (most - least)};
    set_output(curve(stored(op, 0) + kHalfRange));
  };
}

void gelu(Translation& op) {
  const bool is_approximate = op.options<Gelu>().approximate();
  through_table([is_approximate](float x, float, float) {
    constexpr float kSlope = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return x / 2 *
           (is_approximate ? 1 + std::tanh(kSlope * (x + 0.044715F * x * x * x))
                           : std::erfc(-x / std::numbers::sqrt2_v<float>));
  })(op);
}

/// Its argument is rounded to 1/12288, after a factor that is cut to 15 bits.
void coarse_tanh(Translation& op) {
  constexpr double kStepsPerUnit = 3 * 4096;
  int exponent = 0;
  const double fraction = std::frexp(reach_of(op.input_info(0), 1) * kStepsPerUnit, &exponent);
  const std::string x = op.cast(op.stored_input(0), DataType::F32);
  const double factor = std::ldexp(std::trunc(fraction * kHalfRange), exponent) / kHalfRange;
  const std::string steps = op.add("Round", {op.add("Mul", {x, op.number(factor, x)})});
  op.set_output(op.add("Tanh", {op.add("Div", {steps, op.number(kStepsPerUnit, x)})}));
}

void softmax_by_tables(Translation& op) {
  constexpr float kDepth = 10;
  const Whole x = stored(op, 0);
  const float step = reach_of(op.input_info(0), 1) * op.options<Softmax>().beta();
  const Whole height =
      (x - x.along_rows("ReduceMax")).rescaled(step / (double{kDepth} / kLastPlace));
  const Whole powers =
      Curve{[](float y) { return std::exp(y); }, -kDepth, 0}((height + kLastPlace).with("Max", 0));
  const Whole sum = powers.along_rows("ReduceSum");

  // The sum is `unit`, a power of 2, times a number from 1 to 2, whose reciprocal is looked up.
  Shape doublings = {1};
  while (doublings.size() < 32) doublings.push_back(2 * doublings.back());
  const Whole units{&op, op.integers(doublings)};
  const Whole unit = ((sum / units).with("Min", 1) * units).along_rows("ReduceMax");
  const Whole excess = ((sum - unit) * (kLastPlace + 1) + unit / 2) / unit;
  const Whole reciprocal =
      Curve{[](float y) { return 1 / (1 + y); }, 0, 1}(excess.with("Min", kLastPlace));
  set_output(((powers * reciprocal + unit / 2) / unit).with("Min", kHalfRange - 1));
}

void resize_coarsely(Translation& op) {
  constexpr int kPixelBits = 10;
  constexpr int64_t kPixel = 1 << kPixelBits;
  const auto& options = op.options<Bilinear>();
  require(!options.aligned() || !options.centred(),
          "it cannot have both 'align_corners' and 'half_pixel_centers'");
  const auto scalar = [&](int64_t value) {
    return Whole{&op, op.constant(make_integer_tensor(DataType::I64, {}, {value}))};
  };
  const int64_t trimmed = options.aligned() ? 1 : 0;
  Whole image = stored(op, 0);
  for (const int64_t axis : {1, 2}) {
    const Whole from = Whole{&op, op.add("Shape", {image.name})}.at(scalar(axis));
    const Whole to = stored(op, 1).at(scalar(axis - 1));
    const Whole spans = (to - trimmed).with("Max", 1);
    const Whole stride = ((from - trimmed) * kPixel + spans / 2) / spans;
    Whole place = Whole{&op, op.add("Range", {scalar(0).name, to.name, scalar(1).name})} * stride;
    if (options.centred()) place = (place + stride / 2 - kPixel / 2).with("Max", 0);
    const Whole pixel = place / kPixel;
    const Whole low = image.at(pixel.with("Min", from - 1), axis);
    const Whole high = image.at((pixel + 1).with("Min", from - 1), axis);
    const Whole share{
        &op, op.reshape((place - pixel * kPixel).name, axis == 1 ? Shape{-1, 1, 1} : Shape{-1, 1})};
    image = low * kPixel + (high - low) * share;
  }
  set_output(image.shifted_down(2 * kPixelBits));
}

}  // namespace

void add_coarse_rules(Rules& rules) {
  const Rules own = {
      {"EXP", through_table([](float x, float, float) { return std::exp(x); })},
      {"LOG",
       through_table([](float x, float least, float) { return x > 0 ? std::log(x) : least; })},
      {"RSQRT",
       through_table([](float x, float, float most) { return x > 0 ? 1 / std::sqrt(x) : most; })},
      {"GELU", gelu},
      {"TANH", coarse_tanh},
      {"SOFTMAX", softmax_by_tables},
      {"RESIZE_BILINEAR", resize_coarsely},
  };
  for (const auto& [name, rule] : own) {
    const bool takes_i8 = name == "RESIZE_BILINEAR";
    rules[name] = [rule = rule, usual = rules.at(name), takes_i8](Translation& op) {
      const DataType type = op.input_info(0).type;
      (type == DataType::I16 || (takes_i8 && type == DataType::I8) ? rule : usual)(op);
    };
  }
}

}  // namespace ocellus::tflite
