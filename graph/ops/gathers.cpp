// Operators that read at positions held in a tensor. A position out of range reads the nearest end.
#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

Expr position_in(const Expr& stored, int64_t extent) {
  require(is_integer(stored->type), "indices must be integers, not {}", name_of(stored->type));
  const Expr position = to_index(stored, {-extent, extent - 1});
  return select(position < 0, position + extent, position);
}

void gather(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input(1);
  const int axis = data.axis(op.node.integer("axis", 0));
  const Shape shape = concatenate(concatenate(slice(data.shape, 0, axis), indices.shape),
                                  slice(data.shape, axis + 1));
  op.output(data.type, shape, [&](const Indices& at) {
    Indices source = slice(at, 0, axis);
    source.push_back(
        position_in(indices(slice(at, axis, axis + indices.rank())), data.shape[axis]));
    return data(concatenate(source, slice(at, axis + indices.rank())));
  });
}

void gather_elements(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input_of_rank(1, data.rank());
  const int axis = data.axis(op.node.integer("axis", 0));
  op.output(data.type, indices.shape, [&](const Indices& at) {
    return data(with(at, axis, position_in(indices(at), data.shape[axis])));
  });
}

void gather_nd(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input_of_rank(1, 1, true);
  const int64_t batch = op.node.integer("batch_dims", 0);
  const int64_t depth = indices.shape.back();
  const int outer = indices.rank() - 1;
  require(batch <= outer && batch + depth <= data.rank(), "indices {} do not fit data {}",
          to_string(indices.shape), to_string(data.shape));
  const Shape shape = concatenate(slice(indices.shape, 0, outer), slice(data.shape, batch + depth));
  op.output(data.type, shape, [&](const Indices& at) {
    Indices source = slice(at, 0, batch);
    for (int64_t i = 0; i < depth; ++i) {
      const Expr stored = indices(concatenate(slice(at, 0, outer), {index(i)}));
      source.push_back(position_in(stored, data.shape[batch + i]));
    }
    return data(concatenate(source, slice(at, outer)));
  });
}

}  // namespace

void add_gathers(Operators& table) {
  table.insert({
      {"Gather", {2, {"axis"}, gather}},
      {"GatherElements", {2, {"axis"}, gather_elements}},
      {"GatherND", {2, {at_least("batch_dims", 0)}, gather_nd}},
  });
}

}  // namespace ocellus
