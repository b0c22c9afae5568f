// The steps that every form of attention is made of. Splitting into heads, and every transpose, is
// index arithmetic in the two matrix products.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// [batch, heads, positions, size], from that or from [batch, positions, heads * size].
Value split_heads(Lowering& op, const Value& x, const char* count_attribute);
Value join_heads(Lowering& op, const Value& x);

/// `a` times `b`, where neighbouring heads of `a` share one of `b`.
Value multiply_heads(Lowering& op, const Value& a, const Value& b, bool transposed);
/// By the node's `scale`.
Value scaled_scores(Lowering& op, const Value& query, const Value& key);
/// By the node's `softcap`.
Value capped_scores(Lowering& op, const Value& scores);

/// A softmax of the last axis, in which a row with every key masked gives zeros. A `sink` is the
/// score of one more key, which takes its share of the weight and has no value.
Value attention_weights(Lowering& op, const Value& scores, const ElementRule& sink = nullptr);

}  // namespace ocellus
