// ONNX Runtime's operators on weights of 2, 4 or 8 bits, with a scale for each block of a row.
#include <bit>

#include "graph/ops/checks.h"

namespace ocellus {
namespace {

/// Element `position` of a row that starts at byte `first`. The first of a byte is in its low bits.
Expr unpack_field(const Value& bytes, const Expr& first, const Expr& position, int64_t bits) {
  const int64_t in_byte = 8 / bits;
  Expr byte = bytes.flat(first + position / in_byte);
  if (bits == 8) return byte;
  return apply(Op::ShiftRight, byte, cast(position % in_byte * bits, DataType::U8)) &
         ((1 << bits) - 1);
}

int64_t checked_bits(const Node& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    fail(ErrorCode::Unsupported, "weights of {} bits are not supported", bits);
  return bits;
}

/// The weights as [N, K]: inputs 1 to 4 are their values, scales, zero points and blocks' numbers.
Value unpack_rows(Lowering& op) {
  const int64_t rows = op.node.integer("N");
  const int64_t depth = op.node.integer("K");
  const int64_t bits = checked_bits(op.node);
  const int64_t block = op.node.integer("block_size");
  element_count(Shape{rows, depth});
  require(std::has_single_bit<uint64_t>(block) && block <= kMaxElements,
          "block_size {} is not a power of 2", block);
  const int64_t blocks = ceil_div(depth, block);
  const auto sized = [&](int position, int64_t count) {
    Value value = op.input(position);
    require(value.size() == count, "input '{}' has shape {}, but needs {} elements",
            op.node.inputs[position], to_string(value.shape), count);
    return value;
  };
  const int64_t row_bytes = blocks * block * bits / 8;
  const Value values = sized(1, rows * row_bytes);
  require(values.type == DataType::U8, "the weights are {}, but must be u8", name_of(values.type));
  const Value scales = sized(2, rows * blocks);
  require(scales.type == op.float_input(0).type, "the scales are {}, but the input is {}",
          name_of(scales.type), name_of(op.input(0).type));

  Operand zeros = op.operand(3);
  if (zeros && zeros->type == DataType::U8) {
    const int64_t zero_bytes = ceil_div(blocks * bits, 8);
    const Value packed = sized(3, rows * zero_bytes);
    zeros = op.map(DataType::U8, {rows, blocks}, [&](const Indices& at) {
      return unpack_field(packed, at[0] * zero_bytes, at[1], bits);
    });
  } else if (zeros) {
    zeros = sized(3, rows * blocks);
  }
  const Operand numbers = op.has_input(4) ? Operand(op.input_of_rank(4, 1)) : std::nullopt;
  require(!numbers || (is_integer(numbers->type) && numbers->size() >= depth),
          "g_idx needs an integer for each of {} depths", depth);
  if (numbers) check_within(op, *numbers, {0, blocks - 1}, "a block in g_idx");
  return op.map(scales.type, {rows, depth}, [&](const Indices& at) {
    const Expr place =
        at[0] * blocks + (numbers ? to_index((*numbers)({at[1]}), {0, blocks - 1}) : at[1] / block);
    const Expr value = cast(unpack_field(values, at[0] * row_bytes, at[1], bits), DataType::F32);
    const Expr zero =
        zeros ? cast(zeros->flat(place), DataType::F32) : like(value, 1 << (bits - 1));
    return cast((value - zero) * cast(scales.flat(place), DataType::F32), scales.type);
  });
}

/// `accuracy_level` only allows coarser arithmetic, which is not used.
void multiply_packed(Lowering& op) {
  const Value x = op.input_of_rank(0, 1, true);
  // Empty weights stand for an adapter that is left out.
  const Value product = op.input(1).size() == 0
                            ? op.map(x.type, with(x.shape, x.rank() - 1, op.node.integer("N")),
                                     [&](const Indices&) { return number(x.type, 0); })
                            : op.call("MatMul", {x, op.call("Transpose", {unpack_rows(op)})});
  op.set_output(0, op.has_input(5) ? op.call("Add", {product, op.input(5)}) : product);
}

/// Bytes hold several values along their last axis. With `widened`, which the importer sets for
/// ONNX's own types of 4 bits, each holds one, and the default zero point is 0.
void gather_blocks(Lowering& op) {
  const Value data = op.input_of_rank(0, 1, true);
  const Value indices = op.input(1);
  const Value scales = op.float_input(2);
  const Operand zeros = op.operand(3);
  const bool is_widened = op.node.flag("widened");
  const int64_t bits = is_widened ? 8 : checked_bits(op.node);
  const int64_t block = op.node.integer("block_size", 128);
  const int axis = data.axis(op.node.integer("gather_axis", 0));
  const int blocked = data.axis(op.node.integer("quantize_axis", 1));
  const int last = data.rank() - 1;
  require(data.type == DataType::U8 || (is_widened && data.type == DataType::I8),
          "the table is {}, but must be u8, or have 4 bits", name_of(data.type));
  const Extents table = with(data.shape, last, data.shape[last] * (8 / bits));
  const Extents blocks = with(table, blocked, ceil_div(table[blocked], block));
  require(scales.shape == blocks, "the scales have shape {}, but need {}", to_string(scales.shape),
          to_string(blocks));
  require(!zeros || (zeros->type == data.type &&
                     zeros->shape == with(blocks, last, ceil_div(blocks[last] * bits, 8))),
          "the zero points do not fit scales of {}", to_string(blocks));
  const auto field = [&](const Value& bytes, const Indices& at) {
    const Expr row = flatten(with(at, last, index(0)), bytes.shape);
    return cast(unpack_field(bytes, row, at[last], bits), DataType::F32);
  };
  const Extents shape =
      concatenate(concatenate(slice(table, 0, axis), indices.shape), slice(table, axis + 1));
  op.output(scales.type, shape, [&](const Indices& at) {
    const Expr stored = indices(slice(at, axis, axis + indices.rank()));
    const Indices source =
        concatenate(concatenate(slice(at, 0, axis), {position_in(stored, table[axis])}),
                    slice(at, axis + indices.rank()));
    const Indices place = with(source, blocked, source[blocked] / block);
    const Expr zero =
        zeros ? field(*zeros, place) : number(DataType::F32, is_widened ? 0 : 1 << (bits - 1));
    // Unlike Gather, it gives zeros for an index that is out of range.
    return select((stored >= -table[axis]) & (stored < table[axis]),
                  cast(field(data, source) - zero, scales.type) * scales(place),
                  number(scales.type, 0));
  });
}

}  // namespace

void add_packed_weights(Operators& table) {
  table.insert(
      {"com.microsoft.MatMulNBits",
       {{3, 6},
        {required(at_least("K", 1)), required(at_least("N", 1)), "bits",
         required(at_least("block_size", 16)), "accuracy_level", only("weight_prepacked", "0")},
        multiply_packed}});
  table.insert({"com.microsoft.GatherBlockQuantized",
                {{3, 4},
                 {"gather_axis", "quantize_axis", at_least("block_size", 16), "bits", "widened"},
                 gather_blocks}});
}

}  // namespace ocellus
