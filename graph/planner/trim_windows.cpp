// An atrous layer on a small picture has taps that lie in the padding for every pixel.
//
//   y = conv(x[32, 32], 3x3, dilation 36)    ->    y = conv(x, 1x1)
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

void trim_window(Window& window, int tap, Expr& weight) {
  if (!is_fixed({window.input, window.output, window.pad})) return;
  const int64_t last_start = (window.output.fixed() - 1) * window.stride;
  const auto reach = [&](int64_t own) { return own * window.dilation - window.pad.fixed(); };
  int64_t first = 0;
  int64_t end = window.taps;
  // What is left of the padding must not be negative.
  while (first + 1 < end && last_start + reach(first) < 0 && reach(first + 1) <= 0) ++first;
  while (first + 1 < end && reach(end - 1) >= window.input.fixed()) --end;
  if (end - first == window.taps) return;
  window.pad = -reach(first);
  window.taps = end - first;
  weight = substitute(weight, {{tap, variable(tap, window.taps) + first}});
}

}  // namespace

void trim_windows(Program& program) {
  for (Primitive& layer : program.primitives) {
    auto* contraction = std::get_if<Contraction>(&layer.kind);
    if (contraction == nullptr || is_quantised(layer) || !program.is_constant(contraction->weight))
      continue;
    trim_window(contraction->rows, kTapRow, contraction->weight);
    trim_window(contraction->columns, kTapColumn, contraction->weight);
  }
}

}  // namespace ocellus
