// Flash attention for GPUs with local memory. A work-group of 16 rows of 16 items owns TILE_QUERIES
// queries for each row, and meets the keys in blocks of TILE_KEYS for each column. Its online
// softmax keeps each query's largest score so far, and rescales its sums when that grows, so only
// one block's scores exist.
//
// load_query, load_key and load_value each give 4 floats.
BODY {
  enum {
    kQueries = 16 * TILE_QUERIES,
    kKeys = 16 * TILE_KEYS,
    kFeatureVectors = CEIL_DIV(FEATURES, 4),
    kOwnVectors = CEIL_DIV(VECTORS, 16),
    kKeyPasses = CEIL_DIV(kKeys * kFeatureVectors, 256),
    kValuePasses = CEIL_DIV(kKeys * VECTORS, 256),
  };
  // An odd pitch puts neighbouring rows into different banks. Keys and values take turns.
  typedef struct {
    float4 queries[kQueries][PITCH], operands[kKeys][PITCH], powers[kQueries][kKeys / 4 + 1],
        ends[kQueries][4];
  } Memory;
  __local Memory* memory = scratch;
  const int kParts = CEIL_DIV(QUERIES, kQueries);
  const index_t head = work_group / kParts, first_query = work_group % kParts * kQueries;
  const index_t row = member / 16, column = member % 16;
#define QUERY(in_group) LESSER(first_query + (in_group), QUERIES - 1)
#define KEY(in_block) LESSER(first_key + (in_block), KEYS - 1)
#define PLACE(pass, count) LESSER((index_t)member + 256 * (pass), (count) - 1)
#define LOAD_KEYS()                                                                           \
  UNROLL                                                                                      \
  for (int p = 0; p < kKeyPasses; ++p) {                                                      \
    const index_t place = PLACE(p, kKeys * kFeatureVectors);                                  \
    keys[p] =                                                                                 \
        NAME(load_key)(TENSORS, head, KEY(place / kFeatureVectors), place % kFeatureVectors); \
  }

  index_t first_key = 0;
  float4 keys[kKeyPasses], values[kValuePasses], sums[TILE_QUERIES][kOwnVectors];
  LOAD_KEYS();
  UNROLL
  for (int p = 0; p < CEIL_DIV(kQueries * kFeatureVectors, 256); ++p) {
    const index_t place = member + 256 * p, query = place / kFeatureVectors,
                  vector = place % kFeatureVectors;
    if (query < kQueries)
      memory->queries[query][vector] = NAME(load_query)(TENSORS, head, QUERY(query), vector);
  }
  float largest[TILE_QUERIES], totals[TILE_QUERIES];
  UNROLL
  for (int q = 0; q < TILE_QUERIES; ++q) {
    largest[q] = -INFINITY;
    totals[q] = 0;
    UNROLL
    for (int v = 0; v < kOwnVectors; ++v) sums[q][v] = 0;
  }

  do {
    UNROLL
    for (int p = 0; p < kKeyPasses; ++p) {
      const index_t place = member + 256 * p;
      if (place < kKeys * kFeatureVectors)
        memory->operands[place / kFeatureVectors][place % kFeatureVectors] = keys[p];
    }
    UNROLL
    for (int p = 0; p < kValuePasses; ++p) {
      const index_t place = PLACE(p, kKeys * VECTORS);
      values[p] = NAME(load_value)(TENSORS, head, KEY(place / VECTORS), place % VECTORS);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float scores[TILE_QUERIES][TILE_KEYS];
    UNROLL
    for (int e = 0; e < TILE_QUERIES * TILE_KEYS; ++e) scores[e / TILE_KEYS][e % TILE_KEYS] = 0;
    _Pragma("unroll 4") for (int f = 0; f < kFeatureVectors; ++f) {
      UNROLL
      for (int e = 0; e < TILE_QUERIES * TILE_KEYS; ++e) {
        const float4 a = memory->queries[row + 16 * (e / TILE_KEYS)][f],
                     b = memory->operands[column + 16 * (e % TILE_KEYS)][f];
        float* score = &scores[e / TILE_KEYS][e % TILE_KEYS];
        *score = FMA(a.w, b.w, FMA(a.z, b.z, FMA(a.y, b.y, FMA(a.x, b.x, *score))));
      }
    }
    UNROLL
    for (int q = 0; q < TILE_QUERIES; ++q) {
      float most = largest[q];
      UNROLL
      for (int k = 0; k < TILE_KEYS; ++k) {
        scores[q][k] =
            NAME(score)(TENSORS, head, QUERY(row + 16 * q), KEY(column + 16 * k), scores[q][k]);
        if (first_key + column + 16 * k >= KEYS) scores[q][k] = -INFINITY;
        most = fmax(most, scores[q][k]);
      }
      ((__local float*)memory->ends[row + 16 * q])[column] = most;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    UNROLL
    for (int p = 0; p < kValuePasses; ++p) {
      const index_t place = member + 256 * p;
      if (place < kKeys * VECTORS) memory->operands[place / VECTORS][place % VECTORS] = values[p];
    }
    first_key += kKeys;
    LOAD_KEYS();
    UNROLL
    for (int q = 0; q < TILE_QUERIES; ++q) {
      __local const float4* ends = memory->ends[row + 16 * q];
      const float4 four = fmax(fmax(ends[0], ends[1]), fmax(ends[2], ends[3]));
      const float most = fmax(fmax(four.x, four.y), fmax(four.z, four.w));
      const float shift = most == -INFINITY ? 0 : most, shrink = exp(largest[q] - shift);
      largest[q] = most;
      totals[q] *= shrink;
      UNROLL
      for (int v = 0; v < kOwnVectors; ++v) sums[q][v] *= shrink;
      UNROLL
      for (int k = 0; k < TILE_KEYS; ++k) {
        const float power = exp(scores[q][k] - shift);
        totals[q] += power;
        ((__local float*)memory->powers[row + 16 * q])[column + 16 * k] = power;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    _Pragma("unroll 4") for (int k = 0; k < kKeys; k += 4) {
      UNROLL
      for (int e = 0; e < TILE_QUERIES * kOwnVectors; ++e) {
        const float4 powers = memory->powers[row + 16 * (e / kOwnVectors)][k / 4];
        const index_t vector = LESSER(column + 16 * (e % kOwnVectors), VECTORS - 1);
        float4* sum = &sums[e / kOwnVectors][e % kOwnVectors];
        *sum = FMA((float4)powers.x, memory->operands[k][vector], *sum);
        *sum = FMA((float4)powers.y, memory->operands[k + 1][vector], *sum);
        *sum = FMA((float4)powers.z, memory->operands[k + 2][vector], *sum);
        *sum = FMA((float4)powers.w, memory->operands[k + 3][vector], *sum);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  } while (first_key < KEYS);

  UNROLL
  for (int q = 0; q < TILE_QUERIES; ++q)
    ((__local float*)memory->ends[row + 16 * q])[column] = totals[q];
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL
  for (int q = 0; q < TILE_QUERIES; ++q) {
    __local const float4* ends = memory->ends[row + 16 * q];
    const float4 four = (ends[0] + ends[1]) + (ends[2] + ends[3]);
    const float total = (four.x + four.y) + (four.z + four.w);
    const float scale = ALLOWS_NO_KEYS && total == 0 ? 0 : 1 / total;
    UNROLL
    for (int v = 0; v < kOwnVectors; ++v) {
      if (first_query + row + 16 * q < QUERIES && column + 16 * v < VECTORS)
        NAME(store_output)(TENSORS, head, first_query + row + 16 * q, column + 16 * v,
                           sums[q][v] * scale);
    }
  }
#undef LOAD_KEYS
#undef PLACE
#undef KEY
#undef QUERY
}
