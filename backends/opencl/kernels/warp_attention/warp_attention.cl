// Attention on tensor cores. A warp owns 16 queries, and meets the keys 32 at a time. It keeps each
// query's largest score so far, and rescales its sums when that grows, so no score is stored.
//
// load_query, load_key and load_value each give 8 halves.
BODY {
  enum {
    kFeatureVectors = CEIL_DIV(FEATURES, 8),
    kSteps = CEIL_DIV(kFeatureVectors, 4),
    kBlocks = CEIL_DIV(VECTORS, 4),
  };
  const int kStrips = CEIL_DIV(QUERIES, 16);
  if (ITEM / 32 >= HEADS * kStrips) return;
  const index_t head = ITEM / 32 / kStrips;
  const index_t lane = member % 32, part = lane % 4;
  const index_t first_query = ITEM / 32 % kStrips * 16 + lane / 4;
#define QUERY(lower) LESSER(first_query + 8 * (lower), QUERIES - 1)

  uint4 queries[2][kSteps] = {};
  UNROLL for (int e = 0; e < 2 * kSteps; ++e) {
    if (4 * (e / 2) + part < kFeatureVectors)
      queries[e % 2][e / 2] = NAME(load_query)(TENSORS, head, QUERY(e % 2), 4 * (e / 2) + part);
  }

  float sums[kBlocks][4][4] = {}, totals[2] = {}, largest[2] = {-INFINITY, -INFINITY};
  _Pragma("unroll 2") for (index_t first_key = 0; first_key < KEYS; first_key += 32) {
    uint4 keys[4][kSteps] = {}, values[4][kBlocks] = {};
    UNROLL for (int j = 0; j < 4; ++j) {
      const index_t key = LESSER(first_key + 8 * j + lane / 4, KEYS - 1);
      UNROLL for (int s = 0; s < kSteps; ++s) {
        if (4 * s + part < kFeatureVectors) keys[j][s] = NAME(load_key)(TENSORS, head, key, 4 * s + part);
      }
      UNROLL for (int b = 0; b < kBlocks; ++b) {
        if (4 * b + part < VECTORS) values[j][b] = NAME(load_value)(TENSORS, head, key, 4 * b + part);
      }
    }
    float scores[4][4] = {};
    UNROLL for (int e = 0; e < 4 * kSteps; ++e) {
      multiply_vectors(scores[e % 4], queries[0][e / 4], queries[1][e / 4], keys[e % 4][e / 4]);
    }

    uint powers[2][4];
    UNROLL for (int lower = 0; lower < 2; ++lower) {
      float own[8], most = largest[lower];
      UNROLL for (int e = 0; e < 8; ++e) {
        const index_t key = first_key + 8 * (e / 2) + 2 * part + e % 2;
        own[e] = NAME(score)(TENSORS, head, QUERY(lower), LESSER(key, KEYS - 1),
                             scores[e / 2][2 * lower + e % 2]);
        if (key >= KEYS) own[e] = -INFINITY;
        most = fmax(most, own[e]);
      }
      most = fmax(most, from_lane(most, 1));
      most = fmax(most, from_lane(most, 2));
      const float shift = most == -INFINITY ? 0 : most;
      const float shrink = native_exp(largest[lower] - shift);
      largest[lower] = most;
      totals[lower] *= shrink;
      UNROLL for (int e = 0; e < 8 * kBlocks; ++e) sums[e / 8][e / 2 % 4][2 * lower + e % 2] *= shrink;
      UNROLL for (int j = 0; j < 4; ++j) {
        const float2 pair = native_exp((float2)(own[2 * j], own[2 * j + 1]) - shift);
        totals[lower] += pair.x + pair.y;
        powers[lower][j] = to_halves2(pair);
      }
    }

    UNROLL for (int j = 0; j < 4; j += 2) {
      const uint2 upper = (uint2)(powers[0][j], powers[0][j + 1]);
      const uint2 lower = (uint2)(powers[1][j], powers[1][j + 1]);
#define ADD_PRODUCT(product, word)                                                  \
  multiply_fragments(sums[b][product], upper, lower,                                \
                     (uint2)(transpose_fragment(values[j][b].word), transpose_fragment(values[j + 1][b].word)))
      UNROLL for (int b = 0; b < kBlocks; ++b) {
        ADD_PRODUCT(0, x);
        ADD_PRODUCT(1, y);
        ADD_PRODUCT(2, z);
        ADD_PRODUCT(3, w);
      }
    }
  }

  UNROLL for (int lower = 0; lower < 2; ++lower) {
    float total = totals[lower] + from_lane(totals[lower], 1);
    total += from_lane(total, 2);
    const float scale = ALLOWS_NO_KEYS && total == 0 ? 0 : 1 / total;
    UNROLL for (int b = 0; b < kBlocks; ++b) {
      if (first_query + 8 * lower < QUERIES && 4 * b + part < VECTORS) {
        NAME(store_output)(TENSORS, head, QUERY(lower), 4 * b + part,
                           ROW_OF_BLOCK(sums[b], lower) * scale);
      }
    }
  }
#undef ADD_PRODUCT
#undef QUERY
}
