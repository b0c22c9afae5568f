// Attention, in ONNX's form and ONNX Runtime's.
#include "graph/ops/checks.h"
#include "graph/ops/nn/heads.h"

namespace ocellus {
namespace {

Value after_past(Lowering& op, const Value& current, int past) {
  return op.has_input(past) ? op.call("Concat", {op.input(past), current}, {{"axis", 2}}) : current;
}

Value apply_masks(Lowering& op, const Value& scores) {
  const Extent keys = scores.shape[3];
  if (op.has_input(6)) check_within(op, op.input(6), {0, keys}, "a count of keys");
  return op.map(scores.type, scores.shape, [&](const Indices& at) {
    Expr score = scores(at);
    Expr visible = boolean(true);
    if (op.has_input(3)) {
      const Value mask = op.input_of_rank(3, 1, true);
      require(broadcast_shapes(with(mask.shape, mask.rank() - 1, 1), scores.shape) == scores.shape,
              "mask {} does not fit scores {}", to_string(mask.shape), to_string(scores.shape));
      if (mask.shape.back() > 1) visible = at[3] < mask.shape.back();
      if (mask.type == DataType::Bool) visible = visible & mask.broadcast(at);
      if (mask.type != DataType::Bool) score = score + cast(mask.broadcast(at), scores.type);
    }
    Expr own = at[2] + (op.has_input(4) ? op.input(4).shape[2] : Extent(0));
    if (op.has_input(6)) {
      const Expr valid = to_index(op.input(6).flat(at[0]), {0, keys});
      visible = visible & (at[3] < valid);
      own = own + valid - scores.shape[2];
    }
    if (op.node.flag("is_causal")) visible = visible & (at[3] <= own);
    if (const int64_t left = op.node.integer("left_window_size", -1); left >= 0)
      visible = visible & (at[3] >= own - left);
    if (const int64_t right = op.node.integer("right_window_size", -1); right >= 0)
      visible = visible & (at[3] <= own + right);
    return select(visible, score, lowest(scores.type));
  });
}

void attention(Lowering& op) {
  const Value key = after_past(op, split_heads(op, op.input(1), "kv_num_heads"), 4);
  const Value value = after_past(op, split_heads(op, op.input(2), "kv_num_heads"), 5);
  const Value scores = scaled_scores(op, split_heads(op, op.float_input(0), "q_num_heads"), key);
  const Value capped = capped_scores(op, scores);
  const Value masked = apply_masks(op, capped);
  const std::vector<Value> steps = {scores, capped, masked, attention_weights(op, masked)};
  const Value result = multiply_heads(op, steps[3], value, false);
  op.set_output(0, op.input(0).rank() == 3 ? join_heads(op, result) : result);
  op.set_output(1, key);
  op.set_output(2, value);
  op.set_output(3, steps[normalise_axis(op.node.integer("qk_matmul_output_mode", 0), 4)]);
}

void rotary_embedding(Lowering& op) {
  const Value x = split_heads(op, op.float_input(0), "num_heads");
  const int64_t asked = op.node.integer("rotary_embedding_dim", 0);
  const Extent half = (asked == 0 ? x.shape[3] : Extent(asked)) / 2;
  require(half > 0 && 2 * half <= x.shape[3], "cannot rotate {} of {} values", 2 * half,
          x.shape[3]);
  const bool interleaved = op.node.flag("interleaved");
  if (op.has_input(3)) check_indices(op, op.input(3), {op.input_of_rank(1, 2).shape[0]});
  const Value turned = op.map(x.type, x.shape, [&](const Indices& at) {
    const Expr pair = interleaved ? at[3] / 2 : at[3] % half;
    const Expr side = interleaved ? at[3] % 2 : at[3] / half;
    const auto cached = [&](int input) {
      const Value table = op.input(input);
      if (!op.has_input(3)) return table({at[0], at[2], pair});
      return table(
          {position_in(op.input(3)({at[0], at[2]}), op.input_of_rank(input, 2).shape[0]), pair});
    };
    const Expr other = x(with(at, 3, at[3] + (1 - side * 2) * (interleaved ? Extent(1) : half)));
    return select(at[3] < 2 * half,
                  x(at) * cached(1) + select(equal(side, 0), -other, other) * cached(2), x(at));
  });
  op.set_output(0, op.input(0).rank() == 3 ? join_heads(op, turned) : turned);
}

/// ONNX Runtime's: the tables' width says how much of a head turns, and one position is the first.
void contributed_rotary_embedding(Lowering& op) {
  if (op.node.real("scale", 1.0F) != 1)
    fail(ErrorCode::Unsupported, "a 'scale' other than 1 is not supported");
  const Value x = op.input_of_rank(0, 3, true);
  Attributes attributes = op.attributes({"interleaved"});
  int64_t turning = op.node.integer("rotary_embedding_dim", 0);
  if (turning == 0) turning = 2 * op.input_of_rank(2, 2).shape[1].pin();
  require(turning > 0, "the tables are empty");
  attributes["rotary_embedding_dim"] = turning;
  const int64_t heads = op.node.integer("num_heads", 0);
  attributes["num_heads"] = heads > 0 ? heads : x.shape.back().pin() / turning;
  Value positions = op.input(1);
  const Extents tokens = {x.shape[0], x.shape[x.rank() - 2]};
  if (positions.rank() < 2) {
    positions = op.map(positions.type, tokens, [&](const Indices& at) {
      return op.input(1).scalar() + cast(at[1], op.input(1).type);
    });
  }
  require(positions.shape == tokens, "positions {} do not fit {}", to_string(positions.shape),
          to_string(x.shape));
  op.set_output(0,
                op.call("RotaryEmbedding", {x, op.input(2), op.input(3), positions}, attributes));
}

/// Whether a mask of ONNX Runtime's lets a query see a key. It holds lengths, ends and then starts,
/// or a flag for each key.
Expr is_unmasked(const Value& mask, const Extent& batch, const Indices& at) {
  if (mask.rank() == 2) return mask({at[0], at[3]}) > 0;
  if (mask.rank() == 3) return mask({at[0], at[2], at[3]}) > 0;
  if (mask.rank() != 1 || mask.size() > 2 * batch)
    fail(ErrorCode::Unsupported, "a mask of shape {} is not supported", to_string(mask.shape));
  const Expr key = cast(at[3], mask.type);
  return (key < mask({at[0]})) &
         (mask.size() == batch ? boolean(true) : key >= mask({at[0] + batch}));
}

/// Each is [batch, heads, positions, size]. The first `past` keys came before any query.
struct SplitOperands {
  Value query;
  Value key;
  Value value;
  Extent past = 0;

  /// From three of [batch, positions, width].
  SplitOperands(Lowering& op, const std::vector<Value>& parts)
      : query(split_heads(op, parts[0], "num_heads")),
        key(split_heads(op, parts[1], "num_heads")),
        value(split_heads(op, parts[2], "num_heads")) {}

  void put_in_front(Lowering& op, const Value& keys, const Value& values) {
    key = op.call("Concat", {keys, key}, {{"axis", 2}});
    value = op.call("Concat", {values, value}, {{"axis", 2}});
    past = keys.shape[2];
  }
};

/// Sets output 0, and gives the scores.
Value attend_with_padding(Lowering& op, const SplitOperands& heads, int mask, int bias) {
  const Value scores = scaled_scores(op, heads.query, heads.key);
  Value masked = op.map(scores.type, scores.shape, [&](const Indices& at) {
    Expr score = op.has_input(bias) ? scores(at) + op.input(bias).broadcast(at) : scores(at);
    if (op.has_input(mask)) {
      score = select(is_unmasked(op.input(mask), scores.shape[0], at), score,
                     score + op.node.real("mask_filter_value", -10000.0F));
    }
    if (!op.node.flag("unidirectional")) return score;
    // The last query sees every key, also where there are more keys than queries.
    return select((at[3] <= at[2] + heads.past) | (at[2] >= scores.shape[2] - 1), score,
                  lowest(scores.type));
  });
  op.set_output(
      0, join_heads(op, multiply_heads(op, attention_weights(op, masked), heads.value, false)));
  return masked;
}

/// `all` holds the queries, the keys and the values along its last axis. The others are positions
/// of inputs. `past` and `present` hold the keys and the values along a first axis.
void attend_to_projection(Lowering& op, const Value& all, int mask, int past_input, int bias) {
  Attributes split = {{"axis", 2}, {"split", op.node.integers("qkv_hidden_sizes", Shape{})}};
  SplitOperands heads(op, op.call_for(3, "Split", {all}, std::move(split)));
  if (op.has_input(past_input)) {
    const Value past = op.input_of_rank(past_input, 5);
    require(past.shape[0] == 2, "'past' has shape {}, but must hold keys and values",
            to_string(past.shape));
    const auto half = [&](int which) {
      return op.map(past.type, slice(past.shape, 1),
                    [&](const Indices& at) { return past(concatenate({index(which)}, at)); });
    };
    const Value keys = half(0);
    heads.put_in_front(op, keys, half(1));
  }
  attend_with_padding(op, heads, mask, bias);
  if (!op.wants_output(1)) return;
  const auto as_row = [&](const Value& x) {
    return op.reshape(x, concatenate<Extent>({1}, x.shape));
  };
  op.set_output(1, op.call("Concat", {as_row(heads.key), as_row(heads.value)}, {{"axis", 0}}));
}

void projected_attention(Lowering& op) {
  if (op.has_input(6)) fail(ErrorCode::Unsupported, "'past_sequence_length' is not supported");
  Value all = op.call("MatMul", {op.input_of_rank(0, 3), op.input_of_rank(1, 2)});
  if (op.has_input(2)) all = op.call("Add", {all, op.input(2)});
  attend_to_projection(op, all, 3, 4, 5);
}

void quantised_attention(Lowering& op) {
  const Value product = op.call("com.microsoft.MatMulIntegerToFloat",
                                {op.input_of_rank(0, 3), op.input_of_rank(1, 2), op.input(3),
                                 op.input(4), op.operand(6), op.operand(7)});
  const Value bias = op.input(2);
  const Value all = op.call("Add", {op.call("CastLike", {product, bias}), bias});
  attend_to_projection(op, all, 5, 8, op.input_count());
}

/// [batch, positions, width] for each of the `count` that [batch, positions, heads, count, size]
/// holds.
std::vector<Value> unpack_heads(Lowering& op, const Value& packed, int count) {
  require(packed.shape[2] == op.node.integer("num_heads") && packed.shape[3] == count,
          "shape {} does not hold {} tensors for each head", to_string(packed.shape), count);
  std::vector<Value> parts = op.call_for(count, "Split", {packed}, {{"axis", 3}});
  for (Value& part : parts)
    part = op.reshape(part, {part.shape[0], part.shape[1], part.shape[2] * part.shape[4]});
  return parts;
}

std::vector<Value> query_key_and_value(Lowering& op) {
  if (op.input(0).rank() == 5) return unpack_heads(op, op.input(0), 3);
  const Value query = op.input_of_rank(0, 3);
  if (op.input(1).rank() == 5) return concatenate({query}, unpack_heads(op, op.input(1), 2));
  return {query, op.input(1), op.input(2)};
}

void multi_head_attention(Lowering& op) {
  if (op.has_input(8) || op.has_input(9))
    fail(ErrorCode::Unsupported, "a cache that 'past' and 'present' share is not supported");
  std::vector<Value> parts = query_key_and_value(op);
  Extent start = 0;
  for (Value& part : parts) {
    if (!op.has_input(3) || part.rank() != 3) continue;
    part = op.map(part.type, part.shape,
                  [&](const Indices& at) { return part(at) + op.input(3)({at[2] + start}); });
    start += part.shape[2];
  }
  SplitOperands heads(op, parts);
  if (op.has_input(6) || op.has_input(7))
    heads.put_in_front(op, op.input_of_rank(6, 4), op.input_of_rank(7, 4));
  op.set_output(3, attend_with_padding(op, heads, 4, 5));
  op.set_output(1, heads.key);
  op.set_output(2, heads.value);
}

}  // namespace

void add_attention(Operators& table) {
  const std::vector<AttributeRule> padded = {required(at_least("num_heads", 1)), "scale",
                                             "mask_filter_value", "unidirectional"};
  const std::vector<AttributeRule> projected =
      concatenate(padded, {only("do_rotary", "0"), only("past_present_share_buffer", "0")});
  table.insert({
      {"Attention",
       {{3, 7},
        {"is_causal", "q_num_heads", "kv_num_heads", "scale", "softcap", "softmax_precision",
         "qk_matmul_output_mode", at_least("left_window_size", -1),
         at_least("right_window_size", -1)},
        attention,
        {1, 4}}},
      {"RotaryEmbedding",
       {{3, 4},
        {"interleaved", "num_heads", at_least("rotary_embedding_dim", 0)},
        rotary_embedding}},
      {"com.microsoft.Attention",
       {{2, 7},
        concatenate(projected, {"qkv_hidden_sizes", "rotary_embedding_dim"}),
        projected_attention,
        {1, 2}}},
      {"com.microsoft.QAttention", {{5, 9}, projected, quantised_attention, {1, 2}}},
      {"com.microsoft.RotaryEmbedding",
       {4,
        {"interleaved", "num_heads", at_least("rotary_embedding_dim", 0), "scale",
         only("is_packed_batching", "0")},
        contributed_rotary_embedding}},
      {"com.microsoft.MultiHeadAttention", {{1, 10}, padded, multi_head_attention, {1, 4}}},
  });
}

}  // namespace ocellus
