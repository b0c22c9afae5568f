// Flash attention on tensor cores. A warp owns STRIPS strips of 16 queries, and meets the keys 32
// at a time. Its online softmax keeps each query's largest score so far, and rescales its sums when
// that grows, so no score is stored. Where there are few queries, split-K deals the keys out to
// K_SPLITS warps.
//
// load_query, load_key and load_value each give 8 halves.
BODY {
  enum {
    kFeatureVectors = CEIL_DIV(FEATURES, 8),
    kKTiles = CEIL_DIV(kFeatureVectors, 4),
    kBlocks = CEIL_DIV(VECTORS, 4),
    kRows = 2 * STRIPS,  // The queries of one item.
  };
  const int kTiles = CEIL_DIV(QUERIES, 16 * STRIPS);
  const index_t split = member / 32 % K_SPLITS, lane = member % 32, part = lane % 4;
  const bool is_spare = ITEM / 32 / K_SPLITS >= HEADS * kTiles;
  if (K_SPLITS == 1 && is_spare) return;
  const index_t tile = is_spare ? 0 : ITEM / 32 / K_SPLITS;
  const index_t head = tile / kTiles, first_query = tile % kTiles * 16 * STRIPS + lane / 4;
#define QUERY(row) LESSER(first_query + 8 * (row), QUERIES - 1)
#define SUM(row, e) sums[(row) / 2][(e) / 8][(e) / 2 % 4][2 * ((row) % 2) + (e) % 2]

  uint4 queries[kRows][kKTiles] = {};
  float sums[STRIPS][kBlocks][4][4] = {}, totals[kRows] = {}, largest[kRows];
  UNROLL
  for (int row = 0; row < kRows; ++row) {
    largest[row] = -INFINITY;
    UNROLL
    for (int s = 0; s < kKTiles; ++s) {
      if (4 * s + 3 < kFeatureVectors || 4 * s + part < kFeatureVectors)
        queries[row][s] = NAME(load_query)(TENSORS, head, QUERY(row), 4 * s + part);
    }
  }

  NO_UNROLL
  for (index_t first_key = 32 * split; first_key < KEYS; first_key += 32 * K_SPLITS) {
    uint4 keys[4][kKTiles] = {}, values[4][kBlocks] = {};
    UNROLL
    for (int j = 0; j < 4; ++j) {
      const index_t key = LESSER(first_key + 8 * j + lane / 4, KEYS - 1);
      UNROLL
      for (int s = 0; s < kKTiles; ++s) {
        if (4 * s + 3 < kFeatureVectors || 4 * s + part < kFeatureVectors)
          keys[j][s] = NAME(load_key)(TENSORS, head, key, 4 * s + part);
      }
      UNROLL
      for (int b = 0; b < kBlocks; ++b) {
        if (4 * b + 3 < VECTORS || 4 * b + part < VECTORS)
          values[j][b] = NAME(load_value)(TENSORS, head, key, 4 * b + part);
      }
    }
    float scores[STRIPS][4][4] = {};
    UNROLL
    for (int e = 0; e < 4 * kKTiles; ++e) {
      UNROLL
      for (int s = 0; s < STRIPS; ++s)
        multiply_vectors(scores[s][e % 4], queries[2 * s][e / 4], queries[2 * s + 1][e / 4],
                         keys[e % 4][e / 4]);
    }

    uint powers[kRows][4];
    UNROLL
    for (int row = 0; row < kRows; ++row) {
      float own[8], most = largest[row];
      UNROLL
      for (int e = 0; e < 8; ++e) {
        const index_t key = first_key + 8 * (e / 2) + 2 * part + e % 2;
        own[e] = NAME(score)(TENSORS, head, QUERY(row), LESSER(key, KEYS - 1),
                             scores[row / 2][e / 2][2 * (row % 2) + e % 2]);
        if (key >= KEYS) own[e] = -INFINITY;
        most = fmax(most, own[e]);
      }
      most = fmax(most, from_lane(most, 1));
      most = fmax(most, from_lane(most, 2));
      const float shift = most == -INFINITY ? 0 : most;
      const float shrink = fast_math_exp(largest[row] - shift);
      largest[row] = most;
      totals[row] *= shrink;
      UNROLL
      for (int e = 0; e < 8 * kBlocks; ++e) SUM(row, e) *= shrink;
      UNROLL
      for (int j = 0; j < 4; ++j) {
        const float2 pair =
            (float2)(fast_math_exp(own[2 * j] - shift), fast_math_exp(own[2 * j + 1] - shift));
        totals[row] += pair.x + pair.y;
        powers[row][j] = to_halves2(pair);
      }
    }

#define ADD_PRODUCT(product, word)                                                                 \
  do {                                                                                             \
    const uint2 turned =                                                                           \
        (uint2)(transpose_fragment(values[j][b].word), transpose_fragment(values[j + 1][b].word)); \
    UNROLL                                                                                         \
    for (int s = 0; s < STRIPS; ++s)                                                               \
      multiply_fragments(sums[s][b][product], (uint2)(powers[2 * s][j], powers[2 * s][j + 1]),     \
                         (uint2)(powers[2 * s + 1][j], powers[2 * s + 1][j + 1]), turned);         \
  } while (false)
    UNROLL
    for (int j = 0; j < 4; j += 2) {
      UNROLL
      for (int b = 0; b < kBlocks; ++b) {
        ADD_PRODUCT(0, x);
        ADD_PRODUCT(1, y);
        ADD_PRODUCT(2, z);
        ADD_PRODUCT(3, w);
      }
    }
  }

#if K_SPLITS > 1
  // The first split takes over what the others have found.
  __local float(*found)[kRows][8 * kBlocks + 2][32] = scratch;
  const uint first_other = member / 32 / K_SPLITS * (K_SPLITS - 1);
  UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (split == 0) break;
    __local float(*own)[32] = found[first_other + split - 1][row];
    own[0][lane] = largest[row];
    own[1][lane] = totals[row];
    UNROLL
    for (int e = 0; e < 8 * kBlocks; ++e) own[2 + e][lane] = SUM(row, e);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const bool stores = split == 0 && !is_spare;
  NO_UNROLL
  for (int other = 0; other < (stores ? K_SPLITS - 1 : 0); ++other) {
    UNROLL
    for (int row = 0; row < kRows; ++row) {
      __local const float(*theirs)[32] = found[first_other + other][row];
      const float most = fmax(largest[row], theirs[0][lane]), shift = most == -INFINITY ? 0 : most;
      const float shrink = fast_math_exp(largest[row] - shift),
                  weight = fast_math_exp(theirs[0][lane] - shift);
      largest[row] = most;
      totals[row] = fma(theirs[1][lane], weight, totals[row] * shrink);
      UNROLL
      for (int e = 0; e < 8 * kBlocks; ++e)
        SUM(row, e) = fma(theirs[2 + e][lane], weight, SUM(row, e) * shrink);
    }
  }
#else
  const bool stores = true;
#endif

  UNROLL
  for (int row = 0; row < kRows; ++row) {
    float total = totals[row] + from_lane(totals[row], 1);
    total += from_lane(total, 2);
    const float scale = ALLOWS_NO_KEYS && total == 0 ? 0 : fast_math_reciprocal(total);
    UNROLL
    for (int b = 0; b < kBlocks; ++b) {
      if (stores && first_query + 8 * row < QUERIES && 4 * b + part < VECTORS)
        NAME(store_output)(TENSORS, head, QUERY(row), 4 * b + part,
                           (VECTOR)(ROW_OF_BLOCK(sums[row / 2][b], row % 2)) * scale);
    }
  }
#undef ADD_PRODUCT
#undef SUM
#undef QUERY
}
