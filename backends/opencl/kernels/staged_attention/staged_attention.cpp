// Flash attention on CPUs: staged_attention.cl.
#include "backends/opencl/kernels/attention/draft.h"
#include "backends/opencl/kernels/contraction/cpu_model.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct StagedAttentionSchedule {
  int64_t width = 4;
  // The register tile: queries, by vectors of keys or of channels.
  int64_t tile_rows = 1;
  int64_t tile_vectors = 1;
  int64_t item_rows = 1;      ///< In whole tiles.
  int64_t block_vectors = 1;  ///< Of keys, which are staged together.

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("tile_rows", tile_rows);
    visit("tile_vectors", tile_vectors);
    visit("item_rows", item_rows);
    visit("block_vectors", block_vectors);
  }
  int64_t row_bytes(const Attention& attention) const {
    return 4 *
           (round_up(attention.features, width) + round_up(attention.channels, width) + 2 * width);
  }
};

int64_t attention_width(const Target& target) {
  return std::max<int64_t>(target.device.floats.vector_width, 4);
}

/// A narrow head would leave most lanes of its results empty, unless the queries are few too.
bool takes_staged_attention(const Work& work) {
  const Attention* attention = work.primitive.attention();
  if (attention == nullptr || !work.target.has_cpu_style()) return false;
  return 2 * attention->channels > attention_width(work.target) ||
         typical(attention->queries) < attention->channels;
}

/// In the time of one query's products.
double estimate_in_queries(const Attention& attention, int64_t item_rows, const Target& target) {
  constexpr int64_t kStagingQueries = 8;
  constexpr double kUnevenStartRounds = 0.25;
  const int64_t queries = typical(attention.queries);
  const int64_t items = typical(attention.heads) * ceil_div(queries, item_rows);
  return static_cast<double>(item_rows + kStagingQueries) *
         (static_cast<double>(ceil_div(items, target.device.compute_units)) + kUnevenStartRounds);
}

std::vector<Candidate> staged_attention_candidates(const Work& work, size_t count) {
  constexpr int64_t kTileRows = 6;
  constexpr int64_t kMostBlockKeys = 256;
  constexpr int64_t kBlockBytes = 160 << 10;
  const Attention& attention = *work.primitive.attention();
  const Target& target = work.target;
  const int64_t queries = typical(attention.queries);
  StagedAttentionSchedule s{.width = attention_width(target)};
  s.tile_rows = std::min(queries, kTileRows);
  // A row fewer makes a tile a little slower.
  if (attention.queries.is_fixed() &&
      21 * round_up(queries, kTileRows - 1) < 20 * round_up(queries, s.tile_rows))
    s.tile_rows = kTileRows - 1;
  s.tile_vectors = target.vector_registers() / 8;
  // For the queries with their results, and as much again for the keys and the values.
  const int64_t room = std::min(target.private_bytes() / 2, kCachedWeightBytes);
  while (s.width * s.tile_vectors > 4 && s.width * s.tile_vectors * s.row_bytes(attention) > room)
    (s.tile_vectors > 1 ? s.tile_vectors : s.width) /= 2;
  const int64_t keys =
      std::min(std::min(kBlockBytes, room) / s.row_bytes(attention), kMostBlockKeys);
  s.block_vectors = std::max<int64_t>(keys / s.width / s.tile_vectors, 1) * s.tile_vectors;
  if (attention.keys.is_fixed())
    s.block_vectors = std::min(s.block_vectors, ceil_div(attention.keys.fixed(), s.width));
  Ranking<StagedAttentionSchedule> ranking;
  // A later run may bring many more queries, and each item stages all the keys.
  const int64_t least_rows = attention.queries.is_fixed() ? 1 : 8 * kTileRows;
  for (const int64_t rows : part_sizes(std::max(queries, least_rows), s.tile_rows)) {
    s.item_rows = rows;
    if (rows == s.tile_rows || rows * s.row_bytes(attention) <= room)
      ranking.add(rows < least_rows ? HUGE_VAL : estimate_in_queries(attention, rows, target), s);
  }
  return ranking.ordered(count);
}

Kernel emit_staged_attention(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<StagedAttentionSchedule>(parameters);
  const Attention& attention = *work.primitive.attention();
  Draft draft(work);
  draft.needs.add_helper("helpers/math.cl");
  draft.needs.add_helper("helpers/lanes.cl");
  FunctionWriter functions = start_attention(draft, attention);
  const VectorAxis features{kFeature, attention.features, s.width};
  const VectorAxis keys{kKey, attention.keys, s.width};
  const VectorAxis channels{kValueChannel, attention.channels, s.width};
  const Expr key = draft.tensors.address(attention.key);
  const bool transposes_keys = !has_contiguous_load(key, kKey);
  functions.write_loader("load_query", {kHead, kQuery, kFeature}, features,
                         draft.tensors.address(attention.query));
  functions.write_loader("load_key", {kHead, kKey, kFeature}, transposes_keys ? features : keys,
                         key);
  functions.write_loader("load_value", {kHead, kKey, kValueChannel}, channels,
                         draft.tensors.address(attention.value));
  functions.write_function_of_sum("score", {kHead, kQuery, kKey}, keys, attention.score);
  functions.write_store({kHead, kQuery, kValueChannel}, channels, work.primitive);
  draft.define({{"WIDTH", s.width},
                {"TILE_ROWS", s.tile_rows},
                {"TILE_VECTORS", s.tile_vectors},
                {"ITEM_ROWS", s.item_rows},
                {"BLOCK_VECTORS", s.block_vectors},
                {"TRANSPOSES_KEYS", transposes_keys}});
  const Extent items = attention.heads * ceil_div(attention.queries, s.item_rows);
  return draft.finish({"kernels/staged_attention/staged_attention.cl"}, items,
                      fmt::format("staged attention: {} queries in each of {} items, blocks of {}",
                                  s.item_rows, in_words(items), s.block_vectors * s.width));
}

}  // namespace

extern const Family staged_attention_family = {"staged_attention", takes_staged_attention,
                                               staged_attention_candidates, emit_staged_attention};

}  // namespace ocellus::opencl
