#include "backends/opencl/kernels/contract/layer.h"

#include <algorithm>
#include <cmath>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// With one tap and no padding, rows and images need no telling apart: all pixels form one row.
Primitive with_pixels_in_one_row(Primitive primitive) {
  auto& contract = std::get<Contract>(primitive.kind);
  if (contract.taps() > 1 || contract.rows.reads_padding() || contract.columns.reads_padding()) {
    return primitive;
  }
  const Extents pixels = {contract.batch, contract.rows.output, contract.columns.output};
  const Extent count = element_count(pixels);
  const Indices at = unflatten(variable(kColumn, count), pixels);
  contract.input =
      substitute(contract.input, bind_axes({at[0], contract.rows.source(at[1], index(0)),
                                            contract.columns.source(at[2], index(0))}));
  primitive.value = substitute(primitive.value, bind_axes(at));
  primitive.store = substitute(primitive.store, bind_axes(at));
  contract.batch = 1;
  contract.rows = {};
  contract.columns = {.input = count, .output = count};
  return primitive;
}

/// How many of the leading pixels each live row stands for; 0 if they do not lie in that order.
Extent pixels_in_live_row(const Primitive& primitive) {
  if (!primitive.live) return 0;
  const Contract& contract = *primitive.contract();
  const Expr& row = primitive.live->row;
  const Expr& axis = row->op == Op::FloorDiv ? row.operand(0) : row;
  const int64_t divisor = row->op == Op::FloorDiv ? row->integer : 1;
  if (axis == variable(kBatch, contract.batch) && !contract.batch.is(1))
    return divisor * contract.rows.output * contract.columns.output;
  const bool is_one_row = (contract.batch * contract.rows.output).is(1);
  return is_one_row && axis == variable(kColumn, contract.columns.output) ? divisor : 0;
}

Contract typical_work(Contract contract, int64_t pixels_in_row) {
  if (pixels_in_row == 0) return contract;
  if (contract.batch > 1) {
    contract.batch = ceil_div(contract.batch, 8);
  } else {
    contract.columns.output = std::min<int64_t>(
        contract.columns.output.fixed(),
        std::max<int64_t>({pixels_in_row, (contract.columns.output / 8).fixed(), int64_t{6}}));
  }
  return contract;
}

/// With each run-time size `numerator` / `denominator` times its typical value. An open batch is
/// scaled only where the images' size is fixed.
Contract scaled_work(Contract contract, int64_t numerator, int64_t denominator) {
  const auto fix = [&](Extent& extent, bool scales) {
    const bool moves = scales && !extent.is_fixed() && numerator != denominator;
    extent = moves    ? typical(extent) * numerator / denominator + 1
             : scales ? typical(extent)
                      : extent.present();
  };
  const bool has_open_image = !is_fixed({contract.rows.output, contract.columns.output});
  fix(contract.batch, !has_open_image && numerator != denominator);
  fix(contract.groups, false);
  fix(contract.depth, true);
  fix(contract.channels, true);
  for (Window* window : {&contract.rows, &contract.columns}) {
    fix(window->output, true);
    fix(window->input, true);
    fix(window->pad, false);
  }
  return contract;
}

}  // namespace

double mean_cost(const Layer& layer, const std::function<double(const Contract&)>& estimate) {
  double product = 1;
  for (const Contract& contract : layer.likely) product *= estimate(contract);
  return layer.likely.size() == 1 ? product
                                  : std::pow(product, 1 / static_cast<double>(layer.likely.size()));
}

Primitive with_taps_in_depth(const Work& work, int64_t width) {
  Primitive primitive = work.primitive;
  auto& contract = std::get<Contract>(primitive.kind);
  if (contract.depth >= width) return primitive;
  Window& rows = contract.rows;
  Window& columns = contract.columns;
  // The terms follow the input's order in memory.
  const bool is_planar =
      std::ranges::any_of(find_all(contract.input, Op::Load), [&](const Expr& node) {
        const auto strided = split_stride(
            offset_of(node->operands, work.program.tensors[node->id].strides), kColumn);
        return strided && strided->stride.is(1);
      });
  const Shape window = is_planar ? Shape{contract.depth.fixed(), rows.taps, columns.taps}
                                 : Shape{rows.taps, columns.taps, contract.depth.fixed()};
  Indices at = unflatten(variable(kDepth, element_count(window)), window);
  if (is_planar) std::ranges::rotate(at, at.begin() + 1);
  const Expr row = rows.source(variable(kRow, rows.output), at[0]);
  const Expr column = columns.source(variable(kColumn, columns.output), at[1]);
  const Expr input =
      substitute(contract.input, {{kRow, to_index(row, {0, rows.input - 1})},
                                  {kColumn, to_index(column, {0, columns.input - 1})},
                                  {kDepth, at[2]}});
  contract.input = select(within(row, rows.input) & within(column, columns.input), input,
                          contract.padding ? cast(contract.padding, input->type) : like(input, 0));
  contract.weight =
      substitute(contract.weight, {{kTapRow, at[0]}, {kTapColumn, at[1]}, {kDepth, at[2]}});
  contract.depth = element_count(window);
  rows = {.input = rows.output, .output = rows.output};
  columns = {.input = columns.output, .output = columns.output};
  return primitive;
}

Layer make_layer(const Primitive& primitive) {
  Layer layer{is_dense(primitive) ? with_pixels_in_one_row(primitive) : primitive,
              pixels_in_live_row(primitive)};
  const auto add = [&](int64_t numerator, int64_t denominator) {
    layer.likely.push_back(typical_work(scaled_work(layer.contract(), numerator, denominator),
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
