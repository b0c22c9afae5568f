// A 3x3 convolution for CPUs by Winograd's F(4, 3): a 4x4 tile of outputs takes 36 products where
// it would take 144. An item transforms the inputs of its tiles, and then for each block of
// channels transforms the weights, makes 36 matrix products, and transforms their results.
//
// The weights are transformed at each run, as they would otherwise take four times the memory. The
// fractions of that transform are applied to the results instead, which are fewer. The weights are
// transformed CHUNK depths at a time, and used while the first-level cache has them.
//
// In floats, every output of a tile takes a rounding error in proportion to the largest of its 6x6
// inputs, even one whose own window is far smaller. A tile with such an outlier, or with an
// infinity or a NaN, is therefore convolved directly.
//
// With 16-bit integers, two to a word (words.h), it is exact. The transforms make a difference of
// bytes at most 100 times larger, which still fits. The sums wrap, and without their fractions the
// results are 9 * 64 times too large. Multiplying by the inverse of 9 undoes the one and a shift
// the other, which leaves the 26 bits that `has_narrow_sums` promises to be enough.
#if DEPTHS_IN_WORD == 1
#define TERM float
#define TIMES_ADD(a, factor, b) FMA(a, factor, b)
#define AS(type, x) (x)
typedef INPUT_VECTOR NAME(Inputs);
typedef VECTOR NAME(Weights);
#else
#define TERM short
#define TIMES_ADD(a, factor, b) ((a) * (factor) + (b))
#define AS(type, x) __builtin_astype(x, type)
typedef short NAME(Inputs) __attribute__((ext_vector_type(2 * INPUT_WIDTH)));
typedef short NAME(Weights) __attribute__((ext_vector_type(2 * WIDTH)));
#endif

#define SPREAD_INPUTS(d, to, stride)                                 \
  {                                                                  \
    const NAME(Inputs) two = 2, four = 4;                            \
    const NAME(Inputs) even = TIMES_ADD(d[2], -four, d[4]);          \
    const NAME(Inputs) odd = TIMES_ADD(d[1], -four, d[3]);           \
    (to)[0] = TIMES_ADD(d[0], four, even - d[2]);                    \
    (to)[1 * (stride)] = even + odd;                                 \
    (to)[2 * (stride)] = even - odd;                                 \
    (to)[3 * (stride)] = TIMES_ADD(d[3] - d[1], two, d[4] - d[2]);   \
    (to)[4 * (stride)] = TIMES_ADD(d[3] - d[1], -two, d[4] - d[2]);  \
    (to)[5 * (stride)] = TIMES_ADD(d[3] - d[1], -four, d[5] - d[3]); \
  }
#if DEPTHS_IN_WORD == 1
#define GATHER_RESULTS(m, stride, to, to_stride)                               \
  {                                                                            \
    const VECTOR a = ((m)[1 * (stride)] + (m)[2 * (stride)]) * (-1.0f / 6);    \
    const VECTOR b = ((m)[1 * (stride)] - (m)[2 * (stride)]) * (-1.0f / 6);    \
    const VECTOR c = (m)[3 * (stride)] + (m)[4 * (stride)];                    \
    const VECTOR d = (m)[3 * (stride)] - (m)[4 * (stride)];                    \
    (to)[0] = FMA((m)[0], (VECTOR)0.25f, FMA(c, (VECTOR)(1.0f / 24), a));      \
    (to)[1 * (to_stride)] = FMA(d, (VECTOR)(1.0f / 12), b);                    \
    (to)[2 * (to_stride)] = FMA(c, (VECTOR)(1.0f / 6), a);                     \
    (to)[3 * (to_stride)] = FMA(d, (VECTOR)(1.0f / 3), b) + (m)[5 * (stride)]; \
  }
#define TRUE_SUM(result) (result)
#else
#define GATHER_RESULTS(m, stride, to, to_stride)                  \
  {                                                               \
    const VECTOR a = ((m)[1 * (stride)] + (m)[2 * (stride)]) * 4; \
    const VECTOR b = ((m)[1 * (stride)] - (m)[2 * (stride)]) * 4; \
    const VECTOR c = (m)[3 * (stride)] + (m)[4 * (stride)];       \
    const VECTOR d = (m)[3 * (stride)] - (m)[4 * (stride)];       \
    (to)[0] = (m)[0] * 6 + c - a;                                 \
    (to)[1 * (to_stride)] = d * 2 - b;                            \
    (to)[2 * (to_stride)] = c * 4 - a;                            \
    (to)[3 * (to_stride)] = d * 8 - b + (m)[5 * (stride)] * 24;   \
  }
#define TRUE_SUM(result) ((result) * 0x38E38E39 >> 6)
#endif
// Where the weights' polynomial is evaluated. The last point is infinity.
__constant TERM NAME(points)[6] = {0, 1, -1, 2, -2};

// The input at `y` and `x` of a tile's 6x6.
INLINE NAME(Inputs)
    NAME(load_in_tile)(TENSOR_PARAMETERS, const Pixel* tile, index_t y, index_t x, index_t v) {
  const index_t row = tile->row + y - ROW_PAD, column = tile->column + x - COLUMN_PAD;
  NAME(Inputs) input = 0;
  if ((uint)row < INPUT_ROWS && (uint)column < INPUT_COLUMNS)
    input = AS(NAME(Inputs), NAME(load_input)(TENSORS, tile->batch, row, column, 0, v));
  return input;
}

#if DEPTHS_IN_WORD == 1
INLINE float NAME(sum_lanes)(INPUT_VECTOR x) {
  union {
    INPUT_VECTOR vector;
    float lanes[INPUT_WIDTH];
  } parts = {x};
  UNROLL
  for (int apart = INPUT_WIDTH / 2; apart > 0; apart /= 2) {
    UNROLL
    for (int i = 0; i < apart; ++i) parts.lanes[i] += parts.lanes[i + apart];
  }
  return parts.lanes[0];
}

// `energy` is the sum of the squares of the tile's inputs. Each window holds one of the four middle
// pixels, or the nearest to it that is no padding, so the faintest of those bounds them all.
INLINE bool NAME(has_outlier)(TENSOR_PARAMETERS, const Pixel* tile, float energy) {
  // In an even tile the ratio is 36. At this one the error is about 1e-5 of the faint outputs.
  const float kLargestRatio = 65536;
  INPUT_VECTOR middle[4] = {0, 0, 0, 0};
  NO_UNROLL
  for (index_t v = 0; v < INPUT_VECTORS; ++v) {
    UNROLL
    for (int i = 0; i < 4; ++i) {
      const index_t row =
          clamp((index_t)(tile->row + 2 + i / 2 - ROW_PAD), (index_t)0, (index_t)(INPUT_ROWS - 1));
      const index_t column = clamp((index_t)(tile->column + 2 + i % 2 - COLUMN_PAD), (index_t)0,
                                   (index_t)(INPUT_COLUMNS - 1));
      const INPUT_VECTOR input = NAME(load_input)(TENSORS, tile->batch, row, column, 0, v);
      middle[i] = FMA(input, input, middle[i]);
    }
  }
  bool is_even = true;
  UNROLL
  for (int i = 0; i < 4; ++i) {
    const float own = NAME(sum_lanes)(middle[i]);
    // A pixel of zeros, as a ReLU or a mask leaves, has no scale of its own, and is given that
    // of 1.
    is_even &= energy < kLargestRatio * (own == 0 ? 1 : own);
  }
  return !is_even;
}
#endif

BODY {
  enum {
    kBlocks = CEIL_DIV(VECTORS, TILE_VECTORS),
    // Between the 36 positions. The extra cache line keeps them out of one cache set.
    kInputStride = (ITEM_TILES * PITCH + 16) / INPUT_WIDTH,
    kWeightStride = (CHUNK + 1) * TILE_VECTORS,
    kResultStride = (ITEM_TILES + 1) * TILE_VECTORS,
    kBlockBytes = 9 * WORDS * TILE_VECTORS * WIDTH * DEPTHS_IN_WORD * WEIGHT_BITS / 8,
    // Many weights are fetched a block ahead. With few tiles the products alone would leave too
    // little time for that, so the transform of the weights fetches a part.
    kPrefetches = kBlocks > 1 && kBlocks * kBlockBytes > 262144,
    kBytesInTransform = ITEM_TILES <= 8 ? kBlockBytes / (12 * WORDS * TILE_VECTORS) : 0,
    kBytesAhead = CEIL_DIV(kBlockBytes - 6 * WORDS * TILE_VECTORS * kBytesInTransform,
                           36 * WORDS * (ITEM_TILES / TILE_PIXELS)),
  };
  const int kTileRows = CEIL_DIV(ROWS, 4);
  const int kTileColumns = CEIL_DIV(COLUMNS, 4);
  const int kTiles = BATCH * kTileRows * kTileColumns;
  const index_t first_tile = work_group % CEIL_DIV(kTiles, ITEM_TILES) * ITEM_TILES;
  const index_t first_block = work_group / CEIL_DIV(kTiles, ITEM_TILES) * ITEM_BLOCKS;
  const index_t tiles = LESSER(ITEM_TILES, kTiles - first_tile);
  if (first_tile / (kTileRows * kTileColumns) * ROWS * COLUMNS >= LIVE_PIXELS) return;

  union {
    NAME(Inputs) vectors[36 * kInputStride];
    SCALAR scalars[36 * kInputStride * INPUT_WIDTH];
  } inputs;
#if DEPTHS_IN_WORD == 1
  // Such a tile keeps its 36 inputs as they are.
  bool is_direct[ITEM_TILES];
#endif
  // A tile past the end repeats the last one, and is not stored.
  NO_UNROLL
  for (index_t t = 0; t < CEIL_DIV(tiles, TILE_PIXELS) * TILE_PIXELS; ++t) {
    Pixel at;
    NAME(first_of_part)(TENSORS, &at, first_tile + LESSER(t, tiles - 1), 4, 4);
    NAME(Inputs) squares[3] = {0, 0, 0};
    NO_UNROLL
    for (index_t v = 0; v < INPUT_VECTORS; ++v) {
      NAME(Inputs) half_done[6][6];
      NO_UNROLL
      for (index_t y = 0; y < 6; ++y) {
        NAME(Inputs) d[6];
        UNROLL
        for (int x = 0; x < 6; ++x) {
          d[x] = NAME(load_in_tile)(TENSORS, &at, y, x, v);
          if (DEPTHS_IN_WORD == 1) squares[x % 3] = TIMES_ADD(d[x], d[x], squares[x % 3]);
        }
        SPREAD_INPUTS(d, &half_done[0][y], 6)
      }
      NO_UNROLL
      for (index_t x = 0; x < 6; ++x) {
        SPREAD_INPUTS(half_done[x],
                      inputs.vectors + x * kInputStride + t * (PITCH / INPUT_WIDTH) + v,
                      6 * kInputStride)
      }
    }
#if DEPTHS_IN_WORD == 1
    is_direct[t] =
        NAME(has_outlier)(TENSORS, &at, NAME(sum_lanes)(squares[0] + squares[1] + squares[2]));
    NO_UNROLL
    for (index_t i = 0; i < (is_direct[t] ? 36 * INPUT_VECTORS : 0); ++i) {
      const index_t place = i / INPUT_VECTORS, v = i % INPUT_VECTORS;
      inputs.vectors[place * kInputStride + t * (PITCH / INPUT_WIDTH) + v] =
          NAME(load_in_tile)(TENSORS, &at, place / 6, place % 6, v);
    }
#endif
  }

  NO_UNROLL
  for (index_t block = first_block; block < LESSER(first_block + ITEM_BLOCKS, kBlocks); ++block) {
    VECTOR results[36 * kResultStride];
    __global const char* ahead =
        (__global const char*)PACKED_WEIGHTS + LESSER(block + 1, kBlocks - 1) * kBlockBytes;
    NO_UNROLL
    for (index_t part = 0; part < 6 * CEIL_DIV(WORDS, CHUNK); ++part) {
      const index_t y = part % 6, first_depth = part / 6 * CHUNK;
      const index_t depths = WORDS % CHUNK == 0 ? CHUNK : LESSER(CHUNK, WORDS - first_depth);
      NAME(Weights) weights[6 * kWeightStride];
      const NAME(Weights) two = 2, four = 4, by_middle = NAME(points)[y],
                          by_bottom = by_middle * by_middle;
      NO_UNROLL
      for (index_t depth = 0; depth < depths; ++depth) {
        UNROLL
        for (int v = 0; v < TILE_VECTORS; ++v) {
#define TAP(row) \
  AS(NAME(Weights), NAME(load_weight)(TENSORS, 0, block, v, first_depth + depth, row, x))
          if (kPrefetches && kBytesInTransform > 0) PREFETCH(ahead += kBytesInTransform);
          NAME(Weights) g[3];
          if (y % 5 == 0) {
            UNROLL
            for (int x = 0; x < 3; ++x) g[x] = TAP(y / 2);
          } else {
            UNROLL
            for (int x = 0; x < 3; ++x)
              g[x] = TIMES_ADD(TAP(2), by_bottom, TIMES_ADD(TAP(1), by_middle, TAP(0)));
          }
          NAME(Weights)* to = weights + depth * TILE_VECTORS + v;
          const NAME(Weights) outer = TIMES_ADD(g[2], four, g[0]);
          to[0] = g[0];
          to[1 * kWeightStride] = g[0] + g[2] + g[1];
          to[2 * kWeightStride] = g[0] + g[2] - g[1];
          to[3 * kWeightStride] = TIMES_ADD(g[1], two, outer);
          to[4 * kWeightStride] = TIMES_ADD(g[1], -two, outer);
          to[5 * kWeightStride] = g[2];
        }
      }

      NO_UNROLL
      for (index_t x = 0; x < 6; ++x) {
        NO_UNROLL
        for (index_t t = 0; t < tiles; t += TILE_PIXELS) {
          const SCALAR* corner =
              inputs.scalars + (6 * y + x) * kInputStride * INPUT_WIDTH + t * PITCH + first_depth;
          VECTOR* kept = results + (6 * y + x) * kResultStride + t * TILE_VECTORS;
          VECTOR sums[TILE_PIXELS * TILE_VECTORS];
          UNROLL
          for (int e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e) sums[e] = 0;
          if (first_depth > 0) {
            UNROLL
            for (int e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e) sums[e] = kept[e];
          }
          NO_UNROLL
          for (index_t depth = 0; depth < depths; ++depth) {
            if (kPrefetches) PREFETCH(ahead += kBytesAhead);
            UNROLL
            for (int e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e) {
              const VECTOR input = corner[e / TILE_VECTORS * PITCH + depth];
              const NAME(Weights) own =
                  weights[x * kWeightStride + depth * TILE_VECTORS + e % TILE_VECTORS];
              sums[e] = MULTIPLY_ADD(input, AS(VECTOR, own), sums[e]);
            }
          }
          UNROLL
          for (int e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e) kept[e] = sums[e];
        }
      }
    }

    NO_UNROLL
    for (index_t t = 0; t < tiles; ++t) {
      Pixel at;
      NAME(first_of_part)(TENSORS, &at, first_tile + t, 4, 4);
      NO_UNROLL
      for (index_t v = 0; v < LESSER(TILE_VECTORS, VECTORS - block * TILE_VECTORS); ++v) {
        VECTOR half_done[4][6];
        NO_UNROLL
        for (index_t x = 0; x < 6; ++x) {
          GATHER_RESULTS(results + x * kResultStride + t * TILE_VECTORS + v, 6 * kResultStride,
                         &half_done[0][x], 6)
        }
        NO_UNROLL
        for (index_t y = 0; y < LESSER(4, ROWS - at.row); ++y) {
          VECTOR outputs[4];
          GATHER_RESULTS(half_done[y], 1, outputs, 1)
#if DEPTHS_IN_WORD == 1
          if (is_direct[t]) {
            UNROLL
            for (int x = 0; x < 4; ++x) outputs[x] = 0;
            NO_UNROLL
            for (index_t i = 0; i < 3 * WORDS; ++i) {
              const index_t depth = i / 3, row = i % 3;
              const float* line =
                  inputs.scalars + 6 * (y + row) * kInputStride * INPUT_WIDTH + t * PITCH + depth;
              UNROLL
              for (int tap = 0; tap < 3; ++tap) {
                const VECTOR weight = NAME(load_weight)(TENSORS, 0, block, v, depth, row, tap);
                UNROLL
                for (int x = 0; x < 4; ++x)
                  outputs[x] =
                      FMA((VECTOR)line[(x + tap) * kInputStride * INPUT_WIDTH], weight, outputs[x]);
              }
            }
          }
#endif
          UNROLL
          for (int x = 0; x < 4; ++x) {
            if (COLUMNS % 4 == 0 || at.column + x < COLUMNS)
              NAME(store_output)(TENSORS, at.batch, at.row + y, at.column + x, 0,
                                 block * TILE_VECTORS + v, TRUE_SUM(outputs[x]));
          }
        }
      }
    }
  }
}
#undef SPREAD_INPUTS
#undef GATHER_RESULTS
#undef TAP
#undef TRUE_SUM
#undef TIMES_ADD
#undef AS
#undef TERM
