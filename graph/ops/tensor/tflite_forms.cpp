// Movements that TFLite has, and that no one operator of ONNX stands for.
#include "graph/ops/checks.h"

namespace ocellus {
namespace {

/// The operator `op`, with the last input as its `axis`, or as a Transpose's `perm`.
void with_axes(Lowering& op) {
  const int last = op.input_count() - 1;
  const std::string name = op.node.text("op");
  Attributes attributes = op.attributes({"keepdims"});
  if (name == "Transpose") {
    attributes["perm"] = op.known_integers(last);
  } else {
    attributes["axis"] = op.known_integer(last);
  }
  std::vector<Operand> inputs;
  for (int i = 0; i < last; ++i) inputs.push_back(op.operand(i));
  int position = 0;
  for (const Value& result : op.call_for(op.node.outputs.size(), name, inputs, attributes))
    op.set_output(position++, result);
}

/// A Gather in which the data and the indices share their first axes.
void gather_in_batches(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input(1);
  const int axis = data.axis(op.node.integer("axis"));
  const int64_t given = op.node.integer("batch_dims");
  const int64_t shared = given < 0 ? given + indices.rank() : given;
  require(shared >= 0 && shared <= std::min(axis, indices.rank()) &&
              slice(data.shape, 0, shared) == slice(indices.shape, 0, shared),
          "indices {} and data {} do not share {} axes before axis {}", to_string(indices.shape),
          to_string(data.shape), shared, axis);
  const size_t after = axis + indices.rank() - shared;
  const Extents shape =
      concatenate(concatenate(slice(data.shape, 0, axis), slice(indices.shape, shared)),
                  slice(data.shape, axis + 1));
  check_indices(op, indices, {data.shape[axis]}, /*counts_from_end=*/false);
  op.output(data.type, shape, [&](const Indices& at) {
    Indices source = slice(at, 0, axis);
    source.push_back(position_in(indices(concatenate(slice(at, 0, shared), slice(at, axis, after))),
                                 data.shape[axis]));
    return data(concatenate(source, slice(at, after)));
  });
}

/// The first input, with the second put in where the third says, or as near to that as it fits.
/// A list has no nearest row: that is an Error.
void update_slice(Lowering& op) {
  const Value x = op.input(0);
  const Value update = op.input_of_rank(1, x.rank());
  const Value starts = op.input_of_rank(2, 1);
  require(is_integer(starts.type) && starts.size() == x.rank(),
          "shape {} needs {} integers as starts", to_string(x.shape), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(update.shape[axis] <= x.shape[axis], "an update of shape {} does not fit into {}",
            to_string(update.shape), to_string(x.shape));
  }
  if (op.node.flag("is_list") && x.rank() > 0) {
    const Value row = op.map(starts.type, {}, [&](const Indices&) { return starts({index(0)}); });
    check_within(op, row, {0, x.shape[0] - update.shape[0]}, "a place in the list");
  }
  op.output(x.type, x.shape, [&](const Indices& at) {
    if (update.size() == 0) return x(at);
    Indices place;
    Expr is_updated = number(DataType::Bool, 1);
    for (int axis = 0; axis < x.rank(); ++axis) {
      place.push_back(at[axis] -
                      to_index(starts({index(axis)}), {0, x.shape[axis] - update.shape[axis]}));
      is_updated = is_updated & within(place.back(), update.shape[axis]);
    }
    return select(is_updated, update(place), x(at));
  });
}

/// The extent of a block along each axis after the first.
Shape block_of(const Lowering& op) {
  Shape block = op.known_integers(1);
  require(std::ssize(block) < op.input(0).rank() && element_count(block) > 0,
          "blocks of {} do not suit shape {}", to_string(block), to_string(op.input(0).shape));
  return block;
}

/// Each place in a block gets a batch of its own.
void space_to_batch(Lowering& op) {
  const Value x = op.input(0);
  const Shape block = block_of(op);
  Extents shape = with(x.shape, 0, x.shape[0] * element_count(block));
  for (size_t i = 0; i < block.size(); ++i) {
    require(shape[i + 1] % block[i] == 0, "shape {} does not divide into blocks of {}",
            to_string(x.shape), to_string(block));
    shape[i + 1] = shape[i + 1] / block[i];
  }
  op.output(x.type, shape, [&](Indices at) {
    const Indices place = unflatten(at[0], concatenate<Extent>(Extents(block), {x.shape[0]}));
    at[0] = place.back();
    for (size_t i = 0; i < block.size(); ++i) at[i + 1] = at[i + 1] * block[i] + place[i];
    return x(at);
  });
}

void batch_to_space(Lowering& op) {
  const Value x = op.input(0);
  const Shape block = block_of(op);
  require(x.shape[0] % element_count(block) == 0, "a batch of {} does not divide into blocks of {}",
          x.shape[0], to_string(block));
  Extents shape = with(x.shape, 0, x.shape[0] / element_count(block));
  for (size_t i = 0; i < block.size(); ++i) shape[i + 1] *= block[i];
  op.output(x.type, shape, [&](Indices at) {
    Indices place;
    for (size_t i = 0; i < block.size(); ++i) {
      place.push_back(at[i + 1] % block[i]);
      at[i + 1] = at[i + 1] / block[i];
    }
    return x(with(at, 0, flatten(place, block) * shape[0] + at[0]));
  });
}

}  // namespace

void add_tflite_forms(Operators& table) {
  table.insert({
      {"ocellus.WithAxes",
       sized_by({-1},
                {{2, 3},
                 {required(one_of("op", {"ArgMax", "ArgMin", "Split", "Transpose"})), "keepdims"},
                 with_axes,
                 {1, Arity::kAny}})},
      {"tflite.Gather", {2, {required("axis"), required("batch_dims")}, gather_in_batches}},
      {"tflite.UpdateSlice", {3, {"is_list"}, update_slice}},
      {"tflite.SpaceToBatch", sized_by({1}, {2, {}, space_to_batch})},
      {"tflite.BatchToSpace", sized_by({1}, {2, {}, batch_to_space})},
  });
}

}  // namespace ocellus
