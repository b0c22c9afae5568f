#include "backends/opencl/kernels/contract/layer.h"

#include <algorithm>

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
  const Shape pixels = {contract.batch, contract.rows.output, contract.columns.output};
  const int64_t count = element_count(pixels);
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
int64_t pixels_in_live_row(const Primitive& primitive) {
  if (!primitive.live) return 0;
  const Contract& contract = *primitive.contract();
  const Expr& row = primitive.live->row;
  const Expr& axis = row->op == Op::FloorDiv ? row.operand(0) : row;
  const int64_t steps = row->op == Op::FloorDiv ? row->integer : 1;
  if (axis == variable(kBatch, contract.batch) && contract.batch > 1)
    return steps * contract.rows.output * contract.columns.output;
  const bool is_one_row = contract.batch * contract.rows.output == 1;
  return is_one_row && axis == variable(kColumn, contract.columns.output) ? steps : 0;
}

Contract typical_work(Contract contract, int64_t pixels_in_row) {
  if (pixels_in_row == 0) return contract;
  if (contract.batch > 1) {
    contract.batch = ceil_div(contract.batch, 8);
  } else {
    contract.columns.output =
        std::min(contract.columns.output,
                 std::max({pixels_in_row, contract.columns.output / 8, int64_t{6}}));
  }
  return contract;
}

}  // namespace

Layer make_layer(const Primitive& primitive) {
  Layer layer{is_dense(primitive) ? with_pixels_in_one_row(primitive) : primitive,
              pixels_in_live_row(primitive)};
  layer.typical = typical_work(layer.contract(), layer.pixels_in_live_row);
  return layer;
}

}  // namespace ocellus::opencl
