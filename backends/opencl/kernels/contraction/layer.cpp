#include "backends/opencl/kernels/contraction/layer.h"

#include <algorithm>
#include <cmath>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// With one tap and no padding, rows and images need no telling apart: all pixels form one row.
Primitive with_pixels_in_one_row(Primitive primitive) {
  auto& contraction = std::get<Contraction>(primitive.kind);
  if (contraction.taps() > 1 || contraction.rows.reads_padding() ||
      contraction.columns.reads_padding()) {
    return primitive;
  }
  const Extents pixels = {contraction.batch, contraction.rows.output, contraction.columns.output};
  const Extent count = element_count(pixels);
  const Indices at = unflatten(variable(kColumn, count), pixels);
  contraction.input =
      substitute(contraction.input, bind_axes({at[0], contraction.rows.source(at[1], index(0)),
                                               contraction.columns.source(at[2], index(0))}));
  primitive.value = substitute(primitive.value, bind_axes(at));
  primitive.store = substitute(primitive.store, bind_axes(at));
  contraction.batch = 1;
  contraction.rows = {};
  contraction.columns = {.input = count, .output = count};
  return primitive;
}

/// How many of the leading pixels each live row stands for; 0 if they do not lie in that order.
Extent pixels_in_live_row(const Primitive& primitive) {
  if (!primitive.live) return 0;
  const Contraction& contraction = *primitive.contraction();
  const Expr& row = primitive.live->row;
  const Expr& axis = row->op == Op::FloorDiv ? row.operand(0) : row;
  const int64_t divisor = row->op == Op::FloorDiv ? row->integer : 1;
  if (axis == variable(kBatch, contraction.batch) && !contraction.batch.is(1))
    return divisor * contraction.rows.output * contraction.columns.output;
  const bool is_one_row = (contraction.batch * contraction.rows.output).is(1);
  return is_one_row && axis == variable(kColumn, contraction.columns.output) ? divisor : 0;
}

Contraction typical_work(Contraction contraction, int64_t pixels_in_row) {
  if (pixels_in_row == 0) return contraction;
  if (contraction.batch > 1) {
    contraction.batch = ceil_div(contraction.batch, 8);
  } else {
    contraction.columns.output = std::min<int64_t>(
        contraction.columns.output.fixed(),
        std::max<int64_t>({pixels_in_row, (contraction.columns.output / 8).fixed(), int64_t{6}}));
  }
  return contraction;
}

/// With each run-time size `numerator` / `denominator` times its typical value. An open batch is
/// scaled only where the images' size is fixed.
Contraction scaled_work(Contraction contraction, int64_t numerator, int64_t denominator) {
  const auto fix = [&](Extent& extent, bool scales) {
    const bool moves = scales && !extent.is_fixed() && numerator != denominator;
    extent = moves    ? typical(extent) * numerator / denominator + 1
             : scales ? typical(extent)
                      : extent.present();
  };
  const bool has_open_image = !is_fixed({contraction.rows.output, contraction.columns.output});
  fix(contraction.batch, !has_open_image && numerator != denominator);
  fix(contraction.groups, false);
  fix(contraction.depth, true);
  fix(contraction.channels, true);
  for (Window* window : {&contraction.rows, &contraction.columns}) {
    fix(window->output, true);
    fix(window->input, true);
    fix(window->pad, false);
  }
  return contraction;
}

}  // namespace

double mean_cost(const Layer& layer, const std::function<double(const Contraction&)>& estimate) {
  double product = 1;
  for (const Contraction& contraction : layer.likely) product *= estimate(contraction);
  return layer.likely.size() == 1 ? product
                                  : std::pow(product, 1 / static_cast<double>(layer.likely.size()));
}

Primitive with_taps_in_depth(const Work& work, int64_t width) {
  Primitive primitive = work.primitive;
  auto& contraction = std::get<Contraction>(primitive.kind);
  if (contraction.depth >= width) return primitive;
  Window& rows = contraction.rows;
  Window& columns = contraction.columns;
  // The terms follow the input's order in memory.
  const bool is_planar =
      std::ranges::any_of(find_all(contraction.input, Op::Load), [&](const Expr& node) {
        const auto strided = split_stride(
            offset_of(node->operands, work.program.tensors[node->id].strides), kColumn);
        return strided && strided->stride.is(1);
      });
  const Shape window = is_planar ? Shape{contraction.depth.fixed(), rows.taps, columns.taps}
                                 : Shape{rows.taps, columns.taps, contraction.depth.fixed()};
  Indices at = unflatten(variable(kDepth, element_count(window)), window);
  if (is_planar) std::ranges::rotate(at, at.begin() + 1);
  const Expr row = rows.source(variable(kRow, rows.output), at[0]);
  const Expr column = columns.source(variable(kColumn, columns.output), at[1]);
  const Expr input =
      substitute(contraction.input, {{kRow, to_index(row, {0, rows.input - 1})},
                                     {kColumn, to_index(column, {0, columns.input - 1})},
                                     {kDepth, at[2]}});
  contraction.input =
      select(within(row, rows.input) & within(column, columns.input), input,
             contraction.padding ? cast(contraction.padding, input->type) : like(input, 0));
  contraction.weight =
      substitute(contraction.weight, {{kTapRow, at[0]}, {kTapColumn, at[1]}, {kDepth, at[2]}});
  contraction.depth = element_count(window);
  rows = {.input = rows.output, .output = rows.output};
  columns = {.input = columns.output, .output = columns.output};
  return primitive;
}

Layer make_layer(const Primitive& primitive) {
  Layer layer{is_dense(primitive) ? with_pixels_in_one_row(primitive) : primitive,
              pixels_in_live_row(primitive)};
  const auto add = [&](int64_t numerator, int64_t denominator) {
    layer.likely.push_back(typical_work(scaled_work(layer.contraction(), numerator, denominator),
                                        layer.pixels_in_live_row.present()));
  };
  add(1, 1);
  layer.typical = layer.likely[0];
  if (!is_fixed(layer.primitive.extents)) {
    add(1, 2);
    add(2, 1);
  }
  return layer;
}

}  // namespace ocellus::opencl
