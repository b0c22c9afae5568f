#include "backends/opencl/kernels/map/planar_depthwise.h"

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {

bool is_planar_depthwise(const Work& work) {
  const Contraction* layer = work.primitive.contraction();
  if (!work.target.has_cpu_style() || layer == nullptr || !layer->is_depthwise() ||
      layer->type() != DataType::F32 || layer->input->op != Op::Load || work.primitive.watch ||
      (work.primitive.value->bound | layer->weight->bound) != 0 ||
      typical(layer->columns.output) < 2 * work.target.device.floats.vector_width)
    return false;
  const auto runs_along_columns = [&](TensorId tensor, const Indices& at) {
    const auto strided = split_stride(offset_of(at, work.program.tensors[tensor].strides), kColumn);
    return strided && strided->stride.is(1);
  };
  return runs_along_columns(layer->input->id, layer->input->operands) &&
         runs_along_columns(work.primitive.output, work.primitive.store);
}

Primitive as_map(const Primitive& primitive) {
  const Contraction* layer = primitive.contraction();
  if (layer == nullptr) return primitive;
  Bindings point = {{kDepth, index(0)}};
  Expr is_inside = boolean(true);
  const auto take_taps = [&](const Window& window, int axis, int tap_axis) {
    const Expr tap = point[tap_axis] = variable(kFirstBoundVariable + axis, window.taps);
    const Expr source = window.source(variable(axis, window.output), tap);
    point[axis] = clamp(source, 0, window.input - 1);
    is_inside = is_inside & within(source, window.input);
  };
  take_taps(layer->rows, kRow, kTapRow);
  take_taps(layer->columns, kColumn, kTapColumn);
  const Expr input = substitute(layer->input, point);
  const Expr term = select(is_inside, input, like(input, 0)) * substitute(layer->weight, point);
  const Expr row = reduce(Op::Add, kFirstBoundVariable + kColumn, term, index(layer->columns.taps));
  Primitive map = primitive;
  map.kind = Map();
  map.value = replace(primitive.value, accumulator(),
                      reduce(Op::Add, kFirstBoundVariable + kRow, row, index(layer->rows.taps)));
  return map;
}

}  // namespace ocellus::opencl
