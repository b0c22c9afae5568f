// After a nearest Resize, several taps of a window meet the same pixel, so their weights can be
// added ahead. Each phase of the output then has a smaller convolution of the original picture.
//
//   y[o] = a * x[(o - 1) / 2] + b * x[o / 2] + c * x[(o + 1) / 2]
//       ->    y[2 * i]     = a * x[i - 1] + (b + c) * x[i]
//             y[2 * i + 1] = (a + b) * x[i] + c * x[i + 1]
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Each phase is a kernel to compile.
constexpr int64_t kLargestUpsampling = 3;
/// Of a large layer on tensor cores, over the rate of the cost model.
constexpr double kHalvesSpeedup = 8;

struct SpatialAxis {
  Window Contraction::* window;
  int position;
  int tap;
};

/// How often the input repeats each pixel along the axis, if that can be folded. Otherwise 1.
int64_t repeats_along(const Contraction& contraction, const SpatialAxis& axis) {
  const Window& window = contraction.*axis.window;
  if (window.taps == 1 || window.stride != 1 || window.dilation != 1 || !window.pad.is_fixed() ||
      window.pad < 0)
    return 1;
  for (const Expr& quotient : find_all(contraction.input, Op::FloorDiv)) {
    const int64_t scale = quotient->integer;
    if (quotient.operand(0) == variable(axis.position, window.input) &&
        scale <= kLargestUpsampling && is_multiple(index(window.input), scale) &&
        is_multiple(index(window.output), scale) &&
        !replace(contraction.input, quotient, index(0))->depends_on(axis.position))
      return scale;
  }
  return 1;
}

/// The part of `layer` that gives outputs `phase`, `phase` + `scale` and so on along the axis.
Primitive phase_of(Primitive layer, const SpatialAxis& axis, int64_t scale, int64_t phase) {
  auto& contraction = std::get<Contraction>(layer.kind);
  const Window whole = contraction.*axis.window;
  const int64_t start = phase - whole.pad.fixed();
  const int64_t first = floor_div(start, scale);
  const Window part = {.input = as_dimension(whole.input / scale),
                       .output = as_dimension(whole.output / scale),
                       .taps = floor_div(start + whole.taps - 1, scale) - first + 1,
                       .pad = -first};
  contraction.*axis.window = part;
  contraction.input = replace(contraction.input, variable(axis.position, whole.input) / scale,
                              variable(axis.position, part.input));
  Expr sum;
  for (int64_t repeat = 0; repeat < scale; ++repeat) {
    const Expr tap = (variable(axis.tap, part.taps) + first) * scale + (repeat - start);
    const Expr weight = substitute(contraction.weight, {{axis.tap, clamp(tap, 0, whole.taps - 1)}});
    const Expr term = select(within(tap, whole.taps), weight, like(weight, 0));
    sum = sum ? sum + term : term;
  }
  contraction.weight = sum;
  const Bindings point = {{axis.position, variable(axis.position, part.output) * scale + phase}};
  layer.store = substitute(layer.store, point);
  layer.value = substitute(layer.value, point);
  layer.extents = contraction.extents();
  return layer;
}

std::vector<Primitive> in_phases(const Program& program, const Primitive& layer,
                                 const DeviceTraits& device) {
  const Contraction* contraction = layer.contraction();
  if (contraction == nullptr || contraction->taps() == 1 || contraction->is_depthwise() ||
      layer.live || is_quantised(layer) || contraction->type() != DataType::F32 ||
      !program.is_constant(contraction->weight) || loads_bytes(contraction->weight))
    return {layer};
  std::vector<Primitive> phases = {layer};
  for (const SpatialAxis& axis : {SpatialAxis{&Contraction::rows, kRow, kTapRow},
                                  SpatialAxis{&Contraction::columns, kColumn, kTapColumn}}) {
    const int64_t scale = repeats_along(*contraction, axis);
    if (scale == 1) continue;
    for (const Primitive& whole : std::exchange(phases, {})) {
      for (int64_t phase = 0; phase < scale; ++phase)
        phases.push_back(phase_of(whole, axis, scale, phase));
    }
  }
  if (phases.size() == 1) return phases;
  const double rate = device.costs.operations_per_second *
                      (device.rounds_operands && device.stores_halves ? kHalvesSpeedup : 1);
  const auto seconds = [&](const Primitive& each) {
    return device.costs.launch_seconds + estimate_operations(each) / rate;
  };
  double saving = seconds(layer);
  for (const Primitive& phase : phases) saving -= seconds(phase);
  return saving > 0 ? phases : std::vector{layer};
}

}  // namespace

void fold_upsampling(Program& program, const DeviceTraits& device) {
  std::vector<Primitive> all;
  for (const Primitive& primitive : program.primitives)
    std::ranges::move(in_phases(program, primitive, device), std::back_inserter(all));
  program.primitives = std::move(all);
}

}  // namespace ocellus
