#include "graph/ops/nn/heads.h"

#include <cmath>

#include "graph/ops/math/contraction.h"
#include "graph/ops/math/reductions.h"

namespace ocellus {

Value split_heads(Lowering& op, const Value& x, const char* count_attribute) {
  if (x.rank() == 4) return x;
  const int64_t heads = op.node.integer(count_attribute);
  require(x.rank() == 3 && heads > 0 && x.shape[2] % heads == 0,
          "shape {} does not split into {} heads", to_string(x.shape), heads);
  const Value split = op.reshape(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads});
  return op.call("Transpose", {split}, {{"perm", Shape{0, 2, 1, 3}}});
}

Value join_heads(Lowering& op, const Value& x) {
  return op.reshape(op.call("Transpose", {x}, {{"perm", Shape{0, 2, 1, 3}}}),
                    {x.shape[0], x.shape[2], x.shape[1] * x.shape[3]});
}

Value multiply_heads(Lowering& op, const Value& a, const Value& b, bool transposed) {
  require(b.shape[0] == a.shape[0] && b.shape[1] > 0 && a.shape[1] % b.shape[1] == 0,
          "the heads of {} and {} do not match", to_string(a.shape), to_string(b.shape));
  Extents shape = with(b.shape, 1, a.shape[1]);
  if (transposed) std::swap(shape[2], shape[3]);
  return multiply_matrices(op, a.type, a.shape, a, shape, [&](const Indices& at) {
    return cast(b({at[0], at[1] / (a.shape[1] / b.shape[1]), at[transposed ? 3 : 2],
                   at[transposed ? 2 : 3]}),
                a.type);
  });
}

Value scaled_scores(Lowering& op, const Value& query, const Value& key) {
  const double given = op.node.real("scale", 0.0F);
  // A head has one size in a model, and a fused kernel needs it.
  const double scale =
      given != 0 ? given : 1 / std::sqrt(static_cast<double>(query.shape[3].pin()));
  const Value products = multiply_heads(op, query, key, true);
  return op.map(query.type, products.shape,
                [&](const Indices& at) { return products(at) * scale; });
}

Value capped_scores(Lowering& op, const Value& scores) {
  const float cap = op.node.real("softcap", 0.0F);
  return op.map(scores.type, scores.shape, [&](const Indices& at) {
    return cap > 0 ? apply(Op::Tanh, scores(at) / cap) * cap : scores(at);
  });
}

Value attention_weights(Lowering& op, const Value& scores, const ElementRule& sink) {
  const Value largest = reduce_axes(op, Op::Max, scores.type, scores.shape, {3}, scores);
  const auto power_of = [&](const Expr& score, const Indices& at) {
    return select(equal(score, lowest(scores.type)), number(scores.type, 0),
                  apply(Op::Exp, score - (sink ? max(largest(at), sink(at)) : largest(at))));
  };
  const auto power = [&](const Indices& at) { return power_of(scores(at), at); };
  const Value sum = reduce_axes(op, Op::Add, scores.type, scores.shape, {3}, power);
  return op.map(scores.type, scores.shape, [&](const Indices& at) {
    const Expr whole = sink ? sum(at) + power_of(sink(at), at) : sum(at);
    return power(at) / select(equal(whole, 0), number(scores.type, 1), whole);
  });
}

}  // namespace ocellus
