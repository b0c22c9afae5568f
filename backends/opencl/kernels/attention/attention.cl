// Flash attention with the queries along the vectors, so that the softmax needs nothing across
// lanes. An item owns TILE_VECTORS of them, and meets the keys a block at a time. Its online
// softmax keeps each query's largest score so far, and rescales its sums when that grows, so no
// score is stored.
//
// load_query, score and store_output count the queries in vectors. A tile that passes the end of
// its axis repeats the last element, or takes padding, and that part is not used.
#if ROW_WIDTH > 1
// load_key and load_value give vectors, and a block of them is staged. Their rows may lie far
// apart, and then all fall into the same few sets of the cache.
#define STAGE(load, length)                                                                 \
  NO_UNROLL                                                                                 \
  for (index_t k = 0; k < CEIL_DIV(keys, TILE) * TILE; ++k) {                               \
    for (index_t v = 0; v < CEIL_DIV(length, ROW_WIDTH); ++v)                               \
      staged.vectors[k][v] = NAME(load)(TENSORS, head, LESSER(first_key + k, KEYS - 1), v); \
  }
#define KEY(k, feature) staged.scalars[k][feature]
#define VALUE(k, channel) staged.scalars[k][channel]
#else
#define STAGE(load, length)
#define KEY(k, feature) NAME(load_key)(TENSORS, head, LESSER(first_key + (k), KEYS - 1), feature)
#define VALUE(k, channel) \
  NAME(load_value)(TENSORS, head, first_key + (k), LESSER(channel, CHANNELS - 1))
#endif

BODY {
  enum { kBlock = 8 * TILE, kTile = TILE * TILE_VECTORS };
  const int kParts = CEIL_DIV(VECTORS, TILE_VECTORS);
  if (ITEM >= HEADS * kParts) return;
  const index_t head = ITEM / kParts;
  const index_t first = ITEM % kParts * TILE_VECTORS;
#define QUERY(v) LESSER(first + (v), VECTORS - 1)

  VECTOR queries[FEATURES][TILE_VECTORS], sums[CEIL_DIV(CHANNELS, TILE) * TILE][TILE_VECTORS];
  VECTOR largest[TILE_VECTORS], totals[TILE_VECTORS];
  union {
    ROW_VECTOR vectors[kBlock][PITCH / ROW_WIDTH];
    float scalars[kBlock][PITCH];
  } staged;
  NO_UNROLL
  for (index_t v = 0; v < TILE_VECTORS; ++v) {
    NO_UNROLL
    for (index_t f = 0; f < FEATURES; ++f)
      queries[f][v] = NAME(load_query)(TENSORS, head, QUERY(v), f);
    for (index_t c = 0; c < CEIL_DIV(CHANNELS, TILE) * TILE; ++c) sums[c][v] = 0;
    largest[v] = -INFINITY;
    totals[v] = 0;
  }

  NO_UNROLL
  for (index_t first_key = 0; first_key < KEYS; first_key += kBlock) {
    const index_t keys = LESSER(kBlock, KEYS - first_key);
    VECTOR scores[kBlock][TILE_VECTORS], tile[kTile], shrink[TILE_VECTORS];
    STAGE(load_key, FEATURES)
    NO_UNROLL
    for (index_t k = 0; k < keys; k += TILE) {
      UNROLL
      for (int e = 0; e < kTile; ++e) tile[e] = 0;
      NO_UNROLL
      for (index_t f = 0; f < FEATURES; ++f) {
        UNROLL
        for (int e = 0; e < kTile; ++e) {
          const VECTOR key = KEY(k + e / TILE_VECTORS, f);
          tile[e] = FMA(queries[f][e % TILE_VECTORS], key, tile[e]);
        }
      }
      UNROLL
      for (int e = 0; e < kTile; ++e) scores[k + e / TILE_VECTORS][e % TILE_VECTORS] = tile[e];
    }

    NO_UNROLL
    for (index_t v = 0; v < TILE_VECTORS; ++v) {
      VECTOR most = largest[v];
      NO_UNROLL
      for (index_t k = 0; k < keys; ++k) {
        scores[k][v] = NAME(score)(TENSORS, head, QUERY(v), first_key + k, scores[k][v]);
        most = most < scores[k][v] ? scores[k][v] : most;
      }
      const VECTOR shift = most == -INFINITY ? (VECTOR)0 : most;
      VECTOR total = 0;
      NO_UNROLL
      for (index_t k = 0; k < keys; ++k) total += scores[k][v] = exp(scores[k][v] - shift);
      shrink[v] = exp(largest[v] - shift);
      totals[v] = FMA(totals[v], shrink[v], total);
      largest[v] = most;
    }

    STAGE(load_value, CHANNELS)
    NO_UNROLL
    for (index_t c = 0; c < CHANNELS; c += TILE) {
      UNROLL
      for (int e = 0; e < kTile; ++e) tile[e] = 0;
      NO_UNROLL
      for (index_t k = 0; k < keys; ++k) {
        UNROLL
        for (int e = 0; e < kTile; ++e) {
          const VECTOR value = VALUE(k, c + e / TILE_VECTORS);
          tile[e] = FMA(scores[k][e % TILE_VECTORS], value, tile[e]);
        }
      }
      UNROLL
      for (int e = 0; e < kTile; ++e) {
        VECTOR* sum = &sums[c + e / TILE_VECTORS][e % TILE_VECTORS];
        *sum = FMA(*sum, shrink[e % TILE_VECTORS], tile[e]);
      }
    }
  }

  NO_UNROLL
  for (index_t v = 0; v < LESSER(TILE_VECTORS, VECTORS - first); ++v) {
    VECTOR total = totals[v];
    if (ALLOWS_NO_KEYS) total = total == 0 ? (VECTOR)1 : total;
    NO_UNROLL
    for (index_t c = 0; c < CHANNELS; ++c)
      NAME(store_output)(TENSORS, head, first + v, c, sums[c][v] / total);
  }
#undef QUERY
}
#undef VALUE
#undef KEY
#undef STAGE
