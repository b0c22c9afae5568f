// Flash attention for CPUs. An item owns ITEM_ROWS queries of one head, and stages the keys and the
// values a block at a time. Scores have the keys along their vectors and results the channels, as a
// bias and the output usually do, so only the keys need transposing.
//
// A tile of rows that passes the last query repeats it, and that part is not stored.

// Between neighbouring panels of a staged matrix. Each is TILE_VECTORS wide, and read in order.
#define PANEL(depths) ((depths) * TILE_VECTORS + 1)
#define IN_PANELS(depths, depth, v) \
  ((v) / TILE_VECTORS * PANEL(depths) + (depth) * TILE_VECTORS + (v) % TILE_VECTORS)

// to = to * shrink + left * right, for TILE_ROWS rows by `vectors`. Without `shrink`, `to` is not
// read.
INLINE void NAME(multiply_tile)(VECTOR* to, int to_pitch, const float* shrink, const float* left,
                                int left_pitch, const VECTOR* right, index_t depths, int vectors) {
  VECTOR tile[TILE_ROWS][TILE_VECTORS];
  UNROLL
  for (int e = 0; e < TILE_ROWS * TILE_VECTORS; ++e) tile[e / TILE_VECTORS][e % TILE_VECTORS] = 0;
  NO_UNROLL
  for (index_t depth = 0; depth < depths; ++depth) {
    UNROLL
    for (int e = 0; e < TILE_ROWS * TILE_VECTORS; ++e) {
      const int r = e / TILE_VECTORS, v = e % TILE_VECTORS;
      if (v >= vectors) continue;
      tile[r][v] =
          FMA((VECTOR)left[r * left_pitch + depth], right[depth * TILE_VECTORS + v], tile[r][v]);
    }
  }
  UNROLL
  for (int e = 0; e < TILE_ROWS * TILE_VECTORS; ++e) {
    const int r = e / TILE_VECTORS, v = e % TILE_VECTORS;
    if (v >= vectors) continue;
    VECTOR* own = to + r * to_pitch + v;
    *own = shrink ? FMA(*own, (VECTOR)shrink[r], tile[r][v]) : tile[r][v];
  }
}

// Likewise for any number of vectors. `right` is in panels that have room for `room` depths.
INLINE void NAME(multiply)(VECTOR* to, int to_pitch, const float* shrink, const float* left,
                           int left_pitch, const VECTOR* right, int room, index_t depths,
                           index_t vectors, int wide) {
  index_t v = 0;
  NO_UNROLL
  for (; v + wide <= vectors; v += wide) {
    NAME(multiply_tile)(to + v, to_pitch, shrink, left, left_pitch, right + IN_PANELS(room, 0, v),
                        depths, wide);
  }
  NO_UNROLL
  for (; v < vectors; ++v) {
    NAME(multiply_tile)(to + v, to_pitch, shrink, left, left_pitch, right + IN_PANELS(room, 0, v),
                        depths, 1);
  }
}

#define GREATER(a, b) ((a) < (b) ? (b) : (a))
#define PLUS(a, b) ((a) + (b))
// Leaves the fold of all lanes in each.
#define FOLD_LANES(x, fold)                                     \
  UNROLL                                                        \
  for (int apart = WIDTH; apart > 1; apart /= 2) {              \
    x = fold((VECTOR)(x.even, x.even), (VECTOR)(x.odd, x.odd)); \
  }

BODY {
  enum {
    kBlock = BLOCK_VECTORS * WIDTH,
    kFeatureVectors = CEIL_DIV(FEATURES, WIDTH),
    // An odd number of cache lines keeps a tile's rows out of each other's cache sets.
    kQueryPitch = kFeatureVectors | 1,
    kScorePitch = BLOCK_VECTORS | 1,
    kKeyRoom = kFeatureVectors * WIDTH,
  };
  const int kParts = CEIL_DIV(QUERIES, ITEM_ROWS);
  const index_t head = work_group / kParts, first = work_group % kParts * ITEM_ROWS;
  const index_t rows = LESSER(ITEM_ROWS, QUERIES - first);
#define QUERY(r) LESSER(first + (r), QUERIES - 1)

  union {
    VECTOR vectors[ITEM_ROWS][kQueryPitch];
    float scalars[ITEM_ROWS][kQueryPitch * WIDTH];
  } queries;
  VECTOR sums[ITEM_ROWS][VECTORS], totals[ITEM_ROWS];
  float largest[ITEM_ROWS];
  NO_UNROLL
  for (index_t r = 0; r < CEIL_DIV(rows, TILE_ROWS) * TILE_ROWS; ++r) {
    for (index_t v = 0; v < kFeatureVectors; ++v)
      queries.vectors[r][v] = NAME(load_query)(TENSORS, head, QUERY(r), v);
    for (index_t v = 0; v < VECTORS; ++v) sums[r][v] = 0;
    totals[r] = 0;
    largest[r] = -INFINITY;
  }

  NO_UNROLL
  for (index_t first_key = 0; first_key < KEYS; first_key += kBlock) {
    const index_t count = LESSER(kBlock, KEYS - first_key), vectors = CEIL_DIV(count, WIDTH);
    VECTOR keys[CEIL_DIV(BLOCK_VECTORS, TILE_VECTORS) * PANEL(kKeyRoom)];
    VECTOR values[CEIL_DIV(VECTORS, TILE_VECTORS) * PANEL(kBlock)];
    NO_UNROLL
    for (index_t v = 0; v < vectors; ++v) {
#if TRANSPOSES_KEYS
      NO_UNROLL
      for (index_t f = 0; f < kFeatureVectors; ++f) {
        VECTOR square[WIDTH];
        NO_UNROLL
        for (index_t k = 0; k < WIDTH; ++k)
          square[k] = NAME(load_key)(TENSORS, head, LESSER(first_key + v * WIDTH + k, KEYS - 1), f);
        TRANSPOSE(VECTOR, WIDTH, square)
        UNROLL
        for (int i = 0; i < WIDTH; ++i) keys[IN_PANELS(kKeyRoom, f * WIDTH + i, v)] = square[i];
      }
#else
      NO_UNROLL
      for (index_t f = 0; f < FEATURES; ++f)
        keys[IN_PANELS(kKeyRoom, f, v)] = NAME(load_key)(TENSORS, head, first_key / WIDTH + v, f);
#endif
    }
    NO_UNROLL
    for (index_t k = 0; k < count; ++k) {
      for (index_t v = 0; v < VECTORS; ++v)
        values[IN_PANELS(kBlock, k, v)] = NAME(load_value)(TENSORS, head, first_key + k, v);
    }

    NO_UNROLL
    for (index_t top = 0; top < rows; top += TILE_ROWS) {
      union {
        VECTOR vectors[TILE_ROWS][kScorePitch];
        float scalars[TILE_ROWS * kScorePitch * WIDTH];
      } scores;
      float shifts[TILE_ROWS], shrink[TILE_ROWS];
      NAME(multiply)(scores.vectors[0], kScorePitch, 0, queries.scalars[top], kQueryPitch * WIDTH,
                     keys, kKeyRoom, FEATURES, vectors, LESSER(TILE_VECTORS, BLOCK_VECTORS));
      NO_UNROLL
      for (index_t r = 0; r < TILE_ROWS; ++r) {
        VECTOR most = largest[top + r];
        NO_UNROLL
        for (index_t v = 0; v < vectors; ++v) {
          VECTOR score = NAME(score)(TENSORS, head, QUERY(top + r), first_key / WIDTH + v,
                                     scores.vectors[r][v]);
          if (v == count / WIDTH)
            score = LANE_NUMBERS(WIDTH) < (int)(count % WIDTH) ? score : (VECTOR)-INFINITY;
          scores.vectors[r][v] = score;
          most = GREATER(most, score);
        }
        FOLD_LANES(most, GREATER)
        shifts[r] = most.s0 == -INFINITY ? 0 : most.s0;
        shrink[r] = first_key == 0 ? 0 : exp((VECTOR)(largest[top + r] - shifts[r])).s0;
        largest[top + r] = most.s0;
      }
      NO_UNROLL
      for (index_t r = 0; r < TILE_ROWS; ++r) {
        VECTOR total = 0;
        NO_UNROLL
        for (index_t v = 0; v < vectors; ++v)
          total += scores.vectors[r][v] = exp(scores.vectors[r][v] - shifts[r]);
        totals[top + r] = FMA(totals[top + r], (VECTOR)shrink[r], total);
      }
      NAME(multiply)(sums[top], VECTORS, shrink, scores.scalars, kScorePitch * WIDTH, values,
                     kBlock, count, VECTORS, LESSER(TILE_VECTORS, VECTORS));
    }
  }

  NO_UNROLL
  for (index_t r = 0; r < rows; ++r) {
    VECTOR total = totals[r];
    FOLD_LANES(total, PLUS)
    if (ALLOWS_NO_KEYS) total = total == 0 ? (VECTOR)1 : total;
    NO_UNROLL
    for (index_t v = 0; v < VECTORS; ++v)
      NAME(store_output)(TENSORS, head, first + r, v, sums[r][v] / total);
  }
}
#undef QUERY
#undef FOLD_LANES
#undef PLUS
#undef GREATER
#undef IN_PANELS
#undef PANEL
