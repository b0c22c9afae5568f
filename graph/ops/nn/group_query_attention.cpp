// ONNX Runtime's attention for language models: it turns queries and keys by their positions, puts
// the new keys and values into a cache, and attends to that. Each sample has a length of its own.
#include "graph/ops/checks.h"
#include "graph/ops/nn/heads.h"

namespace ocellus {
namespace {

class CachedAttention {
 public:
  explicit CachedAttention(Lowering& op)
      : op_(op),
        batch_(op.input_of_rank(kQueries, 3).shape[0]),
        queries_(op.input(kQueries).shape[1]),
        total_(op.known_size(kTotalLength)),
        stored_(op.has_input(kPastKeys) ? op.input_of_rank(kPastKeys, 4).shape[2] : Extent(0)),
        capacity_(max(total_, stored_)) {
    require(op.has_input(kKeys) == op.has_input(kValues) &&
                op.has_input(kPastKeys) == op.has_input(kPastValues),
            "keys and values must be given together");
    require(total_ >= queries_, "a total length of {} cannot hold {} tokens", total_, queries_);
    for (const int lengths : {kLastPositions, kQueryCounts}) {
      require(!op.has_input(lengths) || op.input(lengths).size() == batch_,
              "it needs a length for each of {} samples", batch_);
    }
    check_within(op, op.input(kLastPositions), {0, total_ - 1}, "a position in seqlens_k");
    if (op.has_input(kQueryCounts))
      check_within(op, op.input(kQueryCounts), {0, queries_}, "a count in query_seqlens");
    starts_ = op.map(DataType::I32, {batch_}, [&](const Indices& at) {
      if (!op.has_input(kQueryCounts)) return max(length(at[0]) - queries_, 0);
      return length(at[0]) - to_index(op.input(kQueryCounts).flat(at[0]), {0, queries_});
    });
    check_within(op, starts_, {0, stored_}, "a count of cached tokens");
  }

  void lower() const {
    const std::vector<Value> heads = unpack();
    const Value query = rotated(normalised(heads[0], kQueryNorm, "q_norm_epsilon"));
    const Value keys = cached(rotated(normalised(heads[1], kKeyNorm, "k_norm_epsilon")), kPastKeys);
    const Value values = cached(heads[2], kPastValues);
    const Value scores = capped_scores(op_, scaled_scores(op_, query, in_use(keys)));
    const Value weights = attention_weights(op_, masked(scores, lowest(scores.type)), sink());
    op_.set_output(0, join_heads(op_, multiply_heads(op_, weights, in_use(values), false)));
    op_.set_output(1, keys);
    op_.set_output(2, values);
    if (!op_.wants_output(3)) return;
    const int64_t step = op_.node.integer("qk_output", 0);
    require(step == 1 || step == 2, "'qk_output' is {}, but must be 1 or 2 to give scores", step);
    op_.set_output(3, step == 1 ? masked(scores, number(scores.type, 0)) : weights);
  }

 private:
  /// Inputs 12 and 13 are the scales of a quantised cache, which the attributes rule out.
  static constexpr int kQueries = 0, kKeys = 1, kValues = 2, kPastKeys = 3, kPastValues = 4,
                       kLastPositions = 5, kTotalLength = 6, kCosines = 7, kSines = 8,
                       kPositions = 9, kBias = 10, kSinks = 11, kQueryNorm = 14, kKeyNorm = 15,
                       kQueryCounts = 16;

  /// How many tokens a sample has after this step, and how many it had before.
  Expr length(const Expr& sample) const {
    return to_index(op_.input(kLastPositions).flat(sample), {0, total_ - 1}) + 1;
  }
  Expr start(const Expr& sample) const { return to_index(starts_({sample}), {0, total_}); }

  std::vector<Value> unpack() const {
    std::vector<Value> parts = {op_.float_input(kQueries)};
    if (op_.has_input(kKeys)) {
      parts = concatenate(parts, {op_.input_of_rank(kKeys, 3), op_.input_of_rank(kValues, 3)});
    } else {
      const int64_t own = op_.node.integer("num_heads");
      const int64_t shared = op_.node.integer("kv_num_heads");
      const int64_t size = parts[0].shape[2].pin() / (own + 2 * shared);
      const Shape widths = {own * size, shared * size, shared * size};
      parts = op_.call_for(3, "Split", {parts[0]}, {{"axis", 2}, {"split", widths}});
    }
    // A layer that shares the cache of another brings no keys.
    require(parts[1].shape[1] == parts[2].shape[1] &&
                (parts[1].shape[1] == queries_ || parts[1].shape[1] == 0),
            "keys {} and values {} do not fit {} tokens", to_string(parts[1].shape),
            to_string(parts[2].shape), queries_);
    return {split_heads(op_, parts[0], "num_heads"), split_heads(op_, parts[1], "kv_num_heads"),
            split_heads(op_, parts[2], "kv_num_heads")};
  }

  Value normalised(const Value& x, int weights, const char* own_epsilon) const {
    if (!op_.has_input(weights)) return x;
    const float epsilon = op_.node.real(own_epsilon, op_.node.real("qk_norm_epsilon", 1e-6F));
    return op_.call("RMSNormalization", {x, op_.input(weights)}, {{"epsilon", epsilon}});
  }

  Expr position(const Expr& sample, const Expr& token) const {
    if (!op_.has_input(kPositions)) {
      // Padding may lie past the end of the tables.
      const Expr own = start(sample) + token;
      const Extent last = op_.input(kCosines).shape[0] - 1;
      return select(own < length(sample), own, min(own, last));
    }
    const Value given = op_.input_of_rank(kPositions, 2);
    // The first prompt counts up from the first of them.
    const Expr counted = given.flat(index(0)) + cast(token, given.type);
    if (op_.has_input(kQueryCounts)) return given({sample, token});
    return select(equal(index(total_), queries_), counted, given({sample, token}));
  }

  Value rotated(const Value& x) const {
    if (!op_.node.flag("do_rotary") || x.size() == 0) return x;
    const Value cosines = op_.input_of_rank(kCosines, 2);
    const Value positions = op_.map(DataType::I64, {batch_, queries_},
                                    [&](const Indices& at) { return position(at[0], at[1]); });
    return op_.call("RotaryEmbedding", {x, cosines, op_.input(kSines), positions},
                    {{"interleaved", op_.node.integer("rotary_interleaved", 0)},
                     {"rotary_embedding_dim", 2 * cosines.shape[1].pin()}});
  }

  /// The past, the new tokens and then zeros. It is as long as a past that has room to spare.
  Value cached(const Value& fresh, int past) const {
    require(!op_.has_input(past) || op_.input(past).shape == with(fresh.shape, 2, stored_),
            "the cache does not fit heads of {}", to_string(fresh.shape));
    return op_.map(fresh.type, with(fresh.shape, 2, capacity_), [&](const Indices& at) {
      const Expr first = fresh.shape[2] == 0 ? length(at[0]) : start(at[0]);
      const Expr end = op_.has_input(kQueryCounts) ? length(at[0]) : first + fresh.shape[2];
      const Expr later =
          select(at[2] < end, fresh(with(at, 2, at[2] - first)), number(fresh.type, 0));
      return op_.has_input(past) ? select(at[2] < first, op_.input(past)(at), later) : later;
    });
  }

  Value in_use(const Value& cache) const {
    return op_.map(cache.type, with(cache.shape, 2, total_), cache);
  }

  Value masked(const Value& scores, const Expr& hidden) const {
    const Operand bias = op_.operand(kBias);
    require(!bias || (bias->rank() == 4 && bias->shape[3] >= total_ &&
                      broadcast_shapes(with(bias->shape, 3, 1), scores.shape) == scores.shape),
            "the bias does not fit scores of {}", to_string(scores.shape));
    return op_.map(scores.type, scores.shape, [&](const Indices& at) {
      // Padding sees what the last token sees.
      Expr end = length(at[0]);
      if (op_.node.flag("causal", true)) end = min(end, start(at[0]) + at[2] + 1);
      Expr visible = at[3] < end;
      if (const int64_t window = op_.node.integer("local_window_size", -1); window >= 0)
        visible = visible & (at[3] >= end - window);
      return select(visible, bias ? scores(at) + (*bias)(at) : scores(at), hidden);
    });
  }

  ElementRule sink() const {
    const DataType type = op_.input(kQueries).type;
    if (const Operand sinks = op_.operand(kSinks)) {
      require(sinks->size() == op_.node.integer("num_heads"), "it needs a sink for each head");
      return [sinks](const Indices& at) { return sinks->flat(at[1]); };
    }
    if (op_.node.integer("smooth_softmax", 0) != 1) return nullptr;
    return [type](const Indices&) { return number(type, 0); };
  }

  Lowering& op_;
  Extent batch_;
  Extent queries_;
  Extent total_;     ///< No sample has more tokens after this step.
  Extent stored_;    ///< The length of the past.
  Extent capacity_;  ///< That of the present.
  Value starts_;
};

}  // namespace

void add_group_query_attention(Operators& table) {
  table.emplace(
      "com.microsoft.GroupQueryAttention",
      sized_by({6},
               {{7, 17},
                {required(at_least("num_heads", 1)), required(at_least("kv_num_heads", 1)), "scale",
                 "softcap", "causal", at_least("local_window_size", -1), "do_rotary",
                 "rotary_interleaved", "smooth_softmax", "qk_output", "qk_norm_epsilon",
                 "q_norm_epsilon", "k_norm_epsilon", only("sliding_window_cache", "0"),
                 only("k_quant_type", "NONE"), only("v_quant_type", "NONE"), "kv_cache_bit_width"},
                [](Lowering& op) { CachedAttention(op).lower(); },
                {1, 4}}));
}

}  // namespace ocellus
