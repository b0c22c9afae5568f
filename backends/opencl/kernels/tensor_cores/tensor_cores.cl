// A sum of products on tensor cores. A warp owns strips of 16 pixels by blocks of 32 channels, and
// loads its operands straight into the registers that the instruction wants, STAGES - 1 steps of 32
// terms ahead. As in contract_tiled.cl, a small layer deals its steps out to SLICES warps.
//
// Here load_input and load_weight give 8 halves along the depth.
BODY {
  enum {
    kPixels = BATCH * ROWS * COLUMNS,
    kTermVectors = TAP_ROWS * TAP_COLUMNS * INPUT_VECTORS,
    kSteps = CEIL_DIV(kTermVectors, 4),
    kOwnSteps = CEIL_DIV(kSteps, SLICES),
    kBlocks = CEIL_DIV(VECTORS, 4),
    kBlockTiles = CEIL_DIV(kBlocks, GROUP_BLOCKS * TILE_BLOCKS),
    kGroupPixels = 16 * GROUP_STRIPS * TILE_STRIPS,
    kPixelTiles = CEIL_DIV(kPixels, kGroupPixels),
  };
  const uint lane = member % 32, warp = member / 32;
  const uint slice = SLICES == 1 ? 0 : warp / (GROUP_BLOCKS * GROUP_STRIPS);
  const uint first_block = (work_group % kBlockTiles * GROUP_BLOCKS + warp % GROUP_BLOCKS) * TILE_BLOCKS;
  const uint origin = work_group / kBlockTiles % kPixelTiles * kGroupPixels;
  const uint first_pixel = origin + warp / GROUP_BLOCKS % GROUP_STRIPS * TILE_STRIPS * 16 + lane / 4;
  const index_t group = GROUPS == 1 ? 0 : work_group / kBlockTiles / kPixelTiles;
  if (origin >= LIVE_PIXELS) return;

  // A pixel past the end repeats the last one, and is not stored.
  index_t batches[2 * TILE_STRIPS], rows[2 * TILE_STRIPS], columns[2 * TILE_STRIPS];
  UNROLL for (int p = 0; p < 2 * TILE_STRIPS; ++p) {
    const uint pixel = LESSER(first_pixel + 8 * p, (uint)kPixels - 1);
    batches[p] = BATCH == 1 ? 0 : pixel / (ROWS * COLUMNS);
    rows[p] = (index_t)(pixel / COLUMNS % ROWS) * ROW_STRIDE - ROW_PAD;
    columns[p] = (index_t)(ROWS * BATCH == 1 ? pixel : pixel % COLUMNS) * COLUMN_STRIDE - COLUMN_PAD;
  }

  float sums[TILE_STRIPS][TILE_BLOCKS][4][4] = {};
  uint4 inputs[STAGES][2 * TILE_STRIPS], weights[STAGES][TILE_BLOCKS][4];
#define FETCH(stage, own_step)                                                                     \
  {                                                                                                \
    const uint step = (own_step) * SLICES + slice;                                                 \
    const uint term = 4 * step + lane % 4;                                                         \
    const bool exists = kTermVectors == 4 * SLICES * kOwnSteps || term < kTermVectors;             \
    const uint tap = TAP_ROWS * TAP_COLUMNS == 1 ? 0                                               \
                     : INPUT_VECTORS % 4 == 0    ? 4 * step / INPUT_VECTORS : term / INPUT_VECTORS; \
    const uint depth = term - tap * INPUT_VECTORS;                                                 \
    UNROLL for (int p = 0; p < 2 * TILE_STRIPS; ++p) {                                             \
      const index_t row = rows[p] + tap / TAP_COLUMNS * ROW_DILATION;                              \
      const index_t column = columns[p] + tap % TAP_COLUMNS * COLUMN_DILATION;                     \
      inputs[stage][p] = 0;                                                                        \
      if (exists && (!READS_PADDING || ((uint)row < INPUT_ROWS && (uint)column < INPUT_COLUMNS)))  \
        inputs[stage][p] = NAME(load_input)(TENSORS, batches[p], row, column, group, depth);       \
    }                                                                                              \
    UNROLL for (int e = 0; e < 4 * TILE_BLOCKS; ++e) {                                             \
      const uint block = LESSER(first_block + e / 4, (uint)kBlocks - 1);                           \
      weights[stage][e / 4][e % 4] = WEIGHTS_OF(block, e % 4);                                     \
    }                                                                                              \
  }
#ifdef PACKED_WEIGHTS
#define WEIGHTS_OF(block, product)                                                                 \
  ((__global const uint4*)PACKED_WEIGHTS + ((group * kBlocks + block) * kSteps +                   \
      (kSteps % SLICES == 0 ? step : LESSER(step, (uint)kSteps - 1))) * 128 + lane)[32 * (product)]
#else
#define WEIGHTS_OF(block, product)                                                                 \
  exists ? NAME(load_weight)(TENSORS, group,                                                       \
      LESSER(32 * block + CHANNEL_IN_BLOCK(product, lane / 4), (uint)CHANNELS - 1), depth,         \
      tap / TAP_COLUMNS, tap % TAP_COLUMNS) : (uint4)0
#endif

  UNROLL for (int stage = 0; stage < LESSER(STAGES - 1, kOwnSteps); ++stage) FETCH(stage, stage)
#define MULTIPLY(stage)                                                                            \
  UNROLL for (int s = 0; s < TILE_STRIPS; ++s) {                                                   \
    UNROLL for (int e = 0; e < 4 * TILE_BLOCKS; ++e) {                                             \
      multiply_vectors(sums[s][e / 4][e % 4], inputs[stage][2 * s], inputs[stage][2 * s + 1],      \
                       weights[stage][e / 4][e % 4]);                                              \
    }                                                                                              \
  }
  // The loop has no branch, since registers that are copied after one would wait for their loads.
  enum { kLooped = kOwnSteps < STAGES ? 0 : (kOwnSteps - STAGES + 1) / STAGES * STAGES };
  NO_UNROLL for (uint first = 0; first < kLooped; first += STAGES) {
    UNROLL for (int stage = 0; stage < STAGES; ++stage) {
      FETCH((stage + STAGES - 1) % STAGES, first + stage + STAGES - 1)
      MULTIPLY(stage)
    }
  }
  UNROLL for (int last = kLooped; last < kOwnSteps; ++last) {
    if (last + STAGES - 1 < kOwnSteps) FETCH((last + STAGES - 1) % STAGES, last + STAGES - 1)
    MULTIPLY(last % STAGES)
  }
#undef MULTIPLY
#undef FETCH
#undef WEIGHTS_OF

  UNROLL for (int s = 0; s < TILE_STRIPS; ++s) {
#if SLICES > 1
    enum { kSliceItems = GROUP_SIZE / SLICES };
    __local float4 (*partial)[2][SLICES][kSliceItems] = scratch;
    const uint place = member % kSliceItems;
    if (s > 0) barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int e = 0; e < 2 * TILE_BLOCKS; ++e) {
      const float8 own = ROW_OF_BLOCK(sums[s][e / 2], e % 2);
      partial[e][0][slice][place] = own.lo;
      partial[e][1][slice][place] = own.hi;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint e = slice; e < 2 * TILE_BLOCKS; e += SLICES) {
      float8 sum = 0;
      UNROLL for (int other = 0; other < SLICES; ++other) {
        sum += (float8)(partial[e][0][other][place], partial[e][1][other][place]);
      }
#else
    UNROLL for (int e = 0; e < 2 * TILE_BLOCKS; ++e) {
      const float8 sum = ROW_OF_BLOCK(sums[s][e / 2], e % 2);
#endif
      const uint pixel = first_pixel + 16 * s + 8 * (e % 2);
      const uint vector = 4 * (first_block + e / 2) + lane % 4;
      if (pixel < kPixels && vector < VECTORS) {
        NAME(store_output)(TENSORS, pixel / (ROWS * COLUMNS), pixel / COLUMNS % ROWS,
                           pixel % COLUMNS, group, vector, sum);
      }
    }
  }
}
