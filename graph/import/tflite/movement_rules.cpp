// TFLite's operators that move elements. They take them as stored, whatever their scales.
#include <array>
#include <numeric>

#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {
namespace {

using Movement = std::function<std::string(Translation&)>;

/// A condition of one axis picks along the outermost.
std::string select_rows(Translation& op) {
  Names operands = op.stored_inputs();
  Shape shape(op.input_shape(1).size(), 1);
  if (op.input_shape(0).size() == 1 && !shape.empty()) {
    shape[0] = -1;
    operands[0] = op.reshape(operands[0], shape);
  }
  return op.add("Where", operands);
}

std::string reshape(Translation& op) {
  std::string shape;
  if (op.has_input(1) && op.input_shape(1).size() == 1) {
    shape = op.stored_input(1);
  } else {
    op.skip(1);
    const Shape listed = to_list(op.options<Reshape>().shape());
    // Old converters wrote a scalar's shape as [0].
    shape = op.integers(listed == Shape{0} ? Shape() : listed);
  }
  return op.add("Reshape", {op.stored_input(0), shape}, {{"allowzero", 1}});
}

/// What stands for 0 in the output.
std::string stored_zero(Translation& op) {
  const TensorInfo output = op.output_info();
  const bool is_offset = !output.scale.empty() && size_of(output.type) <= 2;
  return op.number(is_offset ? static_cast<double>(output.zero_point[0]) : 0, op.stored_input(0));
}

/// `margins` has a row for each axis.
std::string as_pads(Translation& op, const std::string& margins) {
  return op.reshape(op.transpose(margins, {1, 0}), {-1});
}

std::string pad(Translation& op, const char* mode) {
  return op.add("Pad",
                {op.stored_input(0), as_pads(op, op.stored_input(1)),
                 op.has_input(2) ? op.stored_input(2) : stored_zero(op)},
                {{"mode", mode}});
}

/// LiteRT's kernel rescales u8 alone.
void concatenate(Translation& op) {
  const auto& options = op.options<Concatenation>();
  const Attributes axis = {{"axis", options.axis()}};
  if (op.output_info().type != DataType::U8 && options.activation() == kNone)
    return op.set_stored_output(op.add("Concat", op.stored_inputs(), axis));
  op.set_output(op.activate(op.add("Concat", op.inputs(), axis), options.activation()));
}

std::string pack(Translation& op) {
  const int64_t axis = op.options<Pack>().axis();
  Names parts = op.stored_inputs();
  for (std::string& part : parts) part = op.add("Unsqueeze", {part, op.integers({axis})});
  return op.add("Concat", parts, {{"axis", axis}});
}

void unpack(Translation& op) {
  const int64_t axis = op.options<Unpack>().axis();
  Names parts = op.add_many(op.output_count(), "Split", {op.stored_input(0)}, {{"axis", axis}});
  for (std::string& part : parts) part = op.add("Squeeze", {part, op.integers({axis})});
  op.set_stored_outputs(parts);
}

void split(Translation& op) {
  op.set_stored_outputs(op.add_with_axes(op.output_count(), "Split", {op.stored_input(1)}, 0));
}

/// One size may be -1, for what the others leave.
void split_by_sizes(Translation& op) {
  const std::string x = op.stored_input(0);
  const std::string given = op.cast(op.stored_input(1), DataType::I64);
  const std::string extent = op.add("Gather", {op.add("Shape", {x}), op.stored_input(2)});
  const std::string rest = op.add("Sub", {extent, op.add("ReduceSum", {op.add("Relu", {given})})});
  const std::string sizes =
      op.add("Where", {op.add("Less", {given, op.integers({0})}), rest, given});
  op.set_stored_outputs(op.add_with_axes(op.output_count(), "Split", {x, sizes}, 2));
}

std::string slice(Translation& op) {
  const std::string starts = op.cast(op.stored_input(1), DataType::I64);
  const std::string sizes = op.cast(op.stored_input(2), DataType::I64);
  const std::string ends =
      op.add("Where", {op.add("Less", {sizes, op.integers({0})}), op.integers({INT64_MAX}),
                       op.add("Add", {starts, sizes})});
  return op.add("Slice", {op.stored_input(0), starts, ends});
}

/// NumPy's indexing: each entry is a range, one index, a new axis or an ellipsis, as the masks say.
struct SliceEntries {
  Shape positions;  ///< Of those that slice. The next four have a value for each.
  Shape axes;
  Shape shrinks;
  std::array<Shape, 2> is_open;  ///< At the start, and at the end.
  Shape added;
  Shape dropped;

  SliceEntries(const StridedSlice& options, int64_t count) {
    bool past_ellipsis = false;
    for (int64_t i = 0; i < count; ++i) {
      const auto bit = [i](int mask) { return mask >> i & 1; };
      const int64_t axis = past_ellipsis ? i - count : i;
      if (bit(options.ellipsis_mask()) != 0) {
        past_ellipsis = true;
      } else if (bit(options.new_axis_mask()) != 0) {
        added.push_back(axis);
      } else {
        positions.push_back(i);
        axes.push_back(axis);
        shrinks.push_back(bit(options.shrink_mask()));
        is_open[0].push_back(bit(options.begin_mask()));
        is_open[1].push_back(bit(options.end_mask()) | shrinks.back());
        if (shrinks.back() != 0) dropped.push_back(axis);
      }
    }
  }
};

std::string strided_slice(Translation& op) {
  const auto& options = op.options<StridedSlice>();
  const int64_t count = op.input_shape(3, 1)[0];
  require(count <= int64_t{kMaxRank}, "it has too many entries");
  const SliceEntries entries(options, count);
  const auto replaced = [&](const std::string& given, const Shape& marks,
                            const std::string& value) {
    const std::string own =
        op.add("Gather", {op.cast(given, DataType::I64), op.integers(entries.positions)});
    return op.add("Where", {op.cast(op.integers(marks), DataType::Bool), value, own});
  };
  // So long a step takes one element.
  const std::string longest = op.integers({INT32_MAX});
  const std::string steps = replaced(op.stored_input(3), entries.shrinks, longest);
  const std::string far = op.add("Mul", {op.add("Sign", {steps}), longest});
  const std::string sliced = op.add(
      "Slice",
      {op.add("Unsqueeze", {op.stored_input(0), op.integers(entries.added)}),
       replaced(op.stored_input(1), entries.is_open[0], op.add("Neg", {far})),
       replaced(op.stored_input(2), entries.is_open[1], far), op.integers(entries.axes), steps},
      {{"bounds", options.end_is_offset() ? "offset" : "numpy"}});
  return entries.dropped.empty() ? sliced
                                 : op.add("Squeeze", {sliced, op.integers(entries.dropped)});
}

std::string reverse(Translation& op) {
  const std::string axes = op.reshape(op.stored_input(1), {-1});
  const auto each = [&](int64_t value) {
    return op.add("Expand", {op.integers({value}), op.add("Shape", {axes})});
  };
  return op.add("Slice", {op.stored_input(0), each(-1), each(INT64_MIN), axes, each(-1)});
}

constexpr std::pair<const char*, int64_t> kNoNegativeIndices = {"from_end", 0};

std::string gather(Translation& op) {
  const auto& options = op.options<Gather>();
  if (options.batch_axes() == 0)
    return op.add("Gather", op.stored_inputs(), {{"axis", options.axis()}, kNoNegativeIndices});
  return op.add("tflite.Gather", op.stored_inputs(),
                {{"axis", options.axis()}, {"batch_dims", options.batch_axes()}});
}

/// A table of bytes is dequantised if the output is float.
std::string look_up_rows(Translation& op) {
  const bool is_hybrid = is_float(op.output_info().type);
  if (is_hybrid && op.input_info(1).type == DataType::I16)
    fail(ErrorCode::Unsupported, "a table of i16 with a float output is not supported");
  return op.add("Gather",
                {is_hybrid ? op.symmetric_weights(1) : op.stored_input(1), op.stored_input(0)},
                {kNoNegativeIndices});
}

/// An index out of range gives a row without a hot element, a negative one too.
std::string one_hot(Translation& op) {
  const std::string indices = op.stored_input(0);
  const std::string depth = op.add("CastLike", {op.stored_input(1), indices});
  const auto one = [&](size_t position) { return op.reshape(op.stored_input(position), {1}); };
  return op.add(
      "OneHot",
      {op.add("Where", {op.add("Less", {indices, op.number(0, indices)}), depth, indices}), depth,
       op.add("Concat", {one(3), one(2)}, {{"axis", 0}})},
      {{"axis", op.options<OneHot>().axis()}});
}

/// Pads, or with a `sign` of -1 crops, the axes after the batch by the margins of input 2.
std::string pad_blocked_axes(Translation& op, const std::string& x, int64_t sign) {
  Shape axes(std::min<size_t>(op.input_shape(2, 2)[0], kMaxRank));
  std::iota(axes.begin(), axes.end(), 1);
  const std::string pads = as_pads(op, op.stored_input(2));
  return op.add("Pad",
                {x, sign > 0 ? pads : op.add("Neg", {pads}), stored_zero(op), op.integers(axes)});
}

std::string space_to_batch(Translation& op) {
  return op.add("tflite.SpaceToBatch",
                {pad_blocked_axes(op, op.stored_input(0), 1), op.stored_input(1)});
}

std::string batch_to_space(Translation& op) {
  return pad_blocked_axes(
      op, op.add("tflite.BatchToSpace", {op.stored_input(0), op.stored_input(1)}), -1);
}

template <class Options>
Movement blocks(const char* name) {
  return [name](Translation& op) {
    return op.to_nhwc(op.add(name, {op.to_nchw(op.stored_input(0))},
                             {{"blocksize", op.options<Options>().block()}}));
  };
}

std::string shape_of(Translation& op) {
  const DataType type = op.has_options<ShapeOf>() ? from_tflite_type(op.options<ShapeOf>().type())
                                                  : op.output_info().type;
  return op.cast(op.add("Shape", op.stored_inputs()), type);
}

Movement same_as(const char* name) {
  return [name](Translation& op) { return op.add(name, op.stored_inputs()); };
}

}  // namespace

void add_movement_rules(Rules& rules) {
  using T = Translation&;
  rules.insert({
      {"CONCATENATION", concatenate},
      {"UNPACK", unpack},
      {"SPLIT", split},
      {"SPLIT_V", split_by_sizes},
  });
  const std::initializer_list<std::pair<const char*, Movement>> movements = {
      {"BROADCAST_TO", same_as("Expand")},
      {"DENSIFY", same_as("Identity")},
      {"DYNAMIC_UPDATE_SLICE", same_as("tflite.UpdateSlice")},
      {"EXPAND_DIMS", same_as("Unsqueeze")},
      {"GATHER_ND",
       [](T op) { return op.add("GatherND", op.stored_inputs(), {kNoNegativeIndices}); }},
      {"SELECT_V2", same_as("Where")},
      {"TILE", same_as("Tile")},
      {"SPACE_TO_DEPTH", blocks<SpaceToDepth>("SpaceToDepth")},
      {"DEPTH_TO_SPACE", blocks<DepthToSpace>("DepthToSpace")},
      {"SPACE_TO_BATCH_ND", space_to_batch},
      {"BATCH_TO_SPACE_ND", batch_to_space},
      {"EMBEDDING_LOOKUP", look_up_rows},
      {"GATHER", gather},
      {"ONE_HOT", one_hot},
      {"PACK", pack},
      {"RESHAPE", reshape},
      {"REVERSE_V2", reverse},
      {"SELECT", select_rows},
      {"SHAPE", shape_of},
      {"SLICE", slice},
      {"STRIDED_SLICE", strided_slice},
      {"PAD", [](T op) { return pad(op, "constant"); }},
      {"PADV2", [](T op) { return pad(op, "constant"); }},
      {"MIRROR_PAD",
       [](T op) {
         return pad(op, op.options<MirrorPad>().repeats_edge() ? "symmetric" : "reflect");
       }},
      {"TRANSPOSE",
       [](T op) { return op.add_with_axes(1, "Transpose", {op.stored_input(0)}, 1)[0]; }},
      {"SQUEEZE",
       [](T op) {
         return op.add("Squeeze",
                       {op.stored_input(0), op.integers(to_list(op.options<Squeeze>().axes()))});
       }},
      {"FILL", [](T op) { return op.add("Expand", {op.stored_input(1), op.stored_input(0)}); }},
      {"ZEROS_LIKE",
       [](T op) {
         return op.add("Expand",
                       {op.number(0, op.stored_input(0)), op.add("Shape", op.stored_inputs())});
       }},
      {"WHERE", [](T op) { return op.transpose(op.add("NonZero", op.stored_inputs()), {1, 0}); }},
  };
  for (const auto& [name, movement] : movements)
    rules[name] = [movement = movement](T op) { op.set_stored_output(movement(op)); };
}

}  // namespace ocellus::tflite
