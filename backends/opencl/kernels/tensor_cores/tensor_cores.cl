// An implicit GEMM on tensor cores. A warp owns strips of 16 pixels by blocks of 32 channels, and
// loads its operands straight into the registers that the instruction wants, BUFFERS - 1 k-tiles of
// four vectors ahead. As in tiled.cl, split-K deals a small layer's k-tiles out to K_SPLITS warps.
//
// Here load_input and load_weight give a vector of 8 halves or 16 bytes along the depth.
#define TERM_VECTORS (TAP_ROWS * TAP_COLUMNS * INPUT_VECTORS)
#define K_TILES CEIL_DIV(TERM_VECTORS, 4)
#define OWN_K_TILES CEIL_DIV(K_TILES, K_SPLITS)
#define BLOCKS CEIL_DIV(VECTORS, 4)

// An item's part of one k-tile.
typedef struct {
  uint4 inputs[2 * TILE_STRIPS];
  uint4 weights[TILE_BLOCKS][4];
} NAME(Operands);

INLINE void NAME(fetch)(TENSOR_PARAMETERS, NAME(Operands)* to, const Pixel* windows, index_t group,
                        uint first_block, uint lane, uint k_tile, bool inputs, bool weights) {
  const uint term = 4 * k_tile + lane % 4;
  const bool exists = TERM_VECTORS == 4 * K_SPLITS * OWN_K_TILES || term < TERM_VECTORS;
  const uint tap = TAP_ROWS * TAP_COLUMNS == 1 ? 0
                   : INPUT_VECTORS % 4 == 0    ? 4 * k_tile / INPUT_VECTORS
                                               : term / INPUT_VECTORS;
  const uint depth = term - tap * INPUT_VECTORS;
  UNROLL
  for (int p = 0; p < (inputs ? 2 * TILE_STRIPS : 0); ++p) {
    to->inputs[p] = NAME(load_tap)(TENSORS, &windows[p], tap / TAP_COLUMNS, tap % TAP_COLUMNS,
                                   group, depth, exists);
    // A k-tile past the last has that one's weights, and the padding of bytes need not be 0.
    if (FILLS_PADDING && !exists) to->inputs[p] = 0;
  }
  UNROLL
  for (int e = 0; e < (weights ? 4 * TILE_BLOCKS : 0); ++e) {
    const uint block = LESSER(first_block + e / 4, (uint)BLOCKS - 1);
#ifdef PACKED_WEIGHTS
    const uint row = (group * BLOCKS + block) * K_TILES +
                     (K_TILES % K_SPLITS == 0 ? k_tile : LESSER(k_tile, (uint)K_TILES - 1));
    to->weights[e / 4][e % 4] =
        ((__global const uint4*)PACKED_WEIGHTS + row * 128 + lane)[32 * (e % 4)];
#else
    const uint channel = LESSER(32 * block + CHANNEL_IN_BLOCK(e % 4, lane / 4), (uint)CHANNELS - 1);
    to->weights[e / 4][e % 4] = exists ? NAME(load_weight)(TENSORS, group, channel, depth,
                                                           tap / TAP_COLUMNS, tap % TAP_COLUMNS)
                                       : (uint4)0;
#endif
  }
}

INLINE void NAME(multiply)(SUM (*sums)[TILE_BLOCKS][4][4], const NAME(Operands)* k_tile) {
  UNROLL
  for (int s = 0; s < TILE_STRIPS; ++s) {
    UNROLL
    for (int e = 0; e < 4 * TILE_BLOCKS; ++e) {
      MULTIPLY_VECTORS(sums[s][e / 4][e % 4], k_tile->inputs[2 * s], k_tile->inputs[2 * s + 1],
                       k_tile->weights[e / 4][e % 4]);
    }
  }
}

BODY {
  enum {
    kBlockTiles = CEIL_DIV(BLOCKS, GROUP_BLOCKS * TILE_BLOCKS),
    kGroupPixels = 16 * GROUP_STRIPS * TILE_STRIPS,
    kSplitItems = GROUP_SIZE / K_SPLITS,
    kLooped = OWN_K_TILES < BUFFERS ? 0 : (OWN_K_TILES - BUFFERS + 1) / BUFFERS * BUFFERS,
  };
  const int kPixelTiles = CEIL_DIV(PIXELS, kGroupPixels);
  const uint lane = member % 32, warp = member / 32;
  const uint split = K_SPLITS == 1 ? 0 : warp / (GROUP_BLOCKS * GROUP_STRIPS);
  const uint first_block =
      (work_group % kBlockTiles * GROUP_BLOCKS + warp % GROUP_BLOCKS) * TILE_BLOCKS;
  const uint origin = work_group / kBlockTiles % kPixelTiles * kGroupPixels;
  const uint first_pixel =
      origin + warp / GROUP_BLOCKS % GROUP_STRIPS * TILE_STRIPS * 16 + lane / 4;
  const index_t group = GROUPS == 1 ? 0 : work_group / kBlockTiles / kPixelTiles;
  if (origin >= LIVE_PIXELS) return;

  Pixel windows[2 * TILE_STRIPS];
  UNROLL
  for (int p = 0; p < 2 * TILE_STRIPS; ++p)
    NAME(window_of)(TENSORS, &windows[p], first_pixel + 8 * p);

  SUM sums[TILE_STRIPS][TILE_BLOCKS][4][4] = {};
  NAME(Operands) operands[BUFFERS];
#define FETCH_SOME(buffer, own_k_tile, inputs, weights)                      \
  NAME(fetch)(TENSORS, &operands[buffer], windows, group, first_block, lane, \
              (own_k_tile) * K_SPLITS + split, inputs, weights)
#define FETCH(buffer, own_k_tile) FETCH_SOME(buffer, own_k_tile, true, true)
  UNROLL
  for (int b = 0; b < LESSER(BUFFERS - 1, OWN_K_TILES); ++b) FETCH_SOME(b, b, false, true);
  AWAIT_INPUTS();
  UNROLL
  for (int b = 0; b < LESSER(BUFFERS - 1, OWN_K_TILES); ++b) FETCH_SOME(b, b, true, false);
  // The loop has no branch, since registers that are copied after one would wait for their loads.
  NO_UNROLL
  for (uint first = 0; first < kLooped; first += BUFFERS) {
    UNROLL
    for (int b = 0; b < BUFFERS; ++b) {
      FETCH((b + BUFFERS - 1) % BUFFERS, first + b + BUFFERS - 1);
      NAME(multiply)(sums, &operands[b]);
    }
  }
  UNROLL
  for (int last = kLooped; last < OWN_K_TILES; ++last) {
    if (last + BUFFERS - 1 < OWN_K_TILES) FETCH((last + BUFFERS - 1) % BUFFERS, last + BUFFERS - 1);
    NAME(multiply)(sums, &operands[last % BUFFERS]);
  }

#define PLACE(e) first_pixel + 16 * s + 8 * ((e) % 2), group, 4 * (first_block + (e) / 2) + lane % 4
  UNROLL
  for (int s = 0; s < TILE_STRIPS; ++s) {
    enum { kShare = CEIL_DIV(2 * TILE_BLOCKS, K_SPLITS) };
    VECTOR results[kShare];
#if K_SPLITS == 1
    UNROLL
    for (int e = 0; e < kShare; ++e) results[e] = (VECTOR)(ROW_OF_BLOCK(sums[s][e / 2], e % 2));
#else
    __local SUM4(*partial)[2][K_SPLITS][kSplitItems] = scratch;
    const uint place = member % kSplitItems;
    if (s > 0) barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int e = 0; e < 2 * TILE_BLOCKS; ++e) {
      const VECTOR own = (VECTOR)(ROW_OF_BLOCK(sums[s][e / 2], e % 2));
      partial[e][0][split][place] = own.lo;
      partial[e][1][split][place] = own.hi;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (split >= 2 * TILE_BLOCKS) continue;
    UNROLL
    for (int i = 0; i < kShare; ++i) {
      const uint e = LESSER(i * K_SPLITS + split, (uint)2 * TILE_BLOCKS - 1);
      results[i] = 0;
      UNROLL
      for (int other = 0; other < K_SPLITS; ++other)
        results[i] += (VECTOR)(partial[e][0][other][place], partial[e][1][other][place]);
    }
#endif
    UNROLL
    for (int i = 0; i < kShare; ++i)
      results[i] = NAME(finish_pixel)(TENSORS, PLACE(i * K_SPLITS + split), results[i]);
    UNROLL
    for (int i = 0; i < kShare; ++i) {
      if (i * K_SPLITS + split < 2 * TILE_BLOCKS)
        NAME(store_pixel)(TENSORS, PLACE(i * K_SPLITS + split), results[i]);
    }
  }
}
#undef PLACE
#undef FETCH_SOME
#undef FETCH
#undef BLOCKS
#undef OWN_K_TILES
#undef K_TILES
#undef TERM_VECTORS
