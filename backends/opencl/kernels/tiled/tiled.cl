// An implicit GEMM for GPUs. A work-group owns a tile of pixels by channels, and each item a
// register tile in it. So that a small layer still fills the device, split-K deals the depth out to
// K_SPLITS layers of items, whose sums meet in local memory.
BODY {
  enum {
    kSplitItems = GROUP_VECTORS * GROUP_PIXELS,
  };
  const int kBlocks = CEIL_DIV(VECTORS, GROUP_VECTORS * TILE_VECTORS);
  const int kPixelTiles = CEIL_DIV(PIXELS, GROUP_PIXELS * TILE_PIXELS);
  const uint place = member % kSplitItems;
  const index_t split = member / kSplitItems;
  const index_t first_vector = place % GROUP_VECTORS;
  const uint tile = work_group;
  const bool is_live =
      LIVE_PIXELS == INT_MAX || tile % kPixelTiles * GROUP_PIXELS * TILE_PIXELS < LIVE_PIXELS;
  // PoCL 3.1 miscompiles a return ahead of a barrier, so then only the loops are skipped.
  if (K_SPLITS == 1 && !STAGES_INPUT && !is_live) return;
  const index_t block = tile / kPixelTiles % kBlocks;
  const index_t group = tile / kPixelTiles / kBlocks;
  const uint first_pixel = tile % kPixelTiles * GROUP_PIXELS * TILE_PIXELS + place / GROUP_VECTORS;

#if STAGES_INPUT
  // An input that is expensive to compute is computed once for the group. There is one row, and one
  // tap.
  __local INPUT_VECTOR(*staged)[INPUT_VECTORS + 1] = scratch;
  for (uint i = member; is_live && i < GROUP_PIXELS * TILE_PIXELS * INPUT_VECTORS;
       i += GROUP_SIZE) {
    const uint pixel = tile % kPixelTiles * GROUP_PIXELS * TILE_PIXELS + i / INPUT_VECTORS;
    staged[i / INPUT_VECTORS][i % INPUT_VECTORS] =
        NAME(load_input)(TENSORS, 0, 0, LESSER(pixel, (uint)PIXELS - 1), group, i % INPUT_VECTORS);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#endif

  Pixel windows[TILE_PIXELS];
  VECTOR sums[TILE_PIXELS][TILE_VECTORS];
  UNROLL
  for (int p = 0; p < TILE_PIXELS; ++p) {
    NAME(window_of)(TENSORS, &windows[p], first_pixel + p * GROUP_PIXELS);
    UNROLL
    for (int v = 0; v < TILE_VECTORS; ++v) sums[p][v] = 0;
  }

  NO_UNROLL
  for (index_t tap_row = 0; tap_row < (is_live ? TAP_ROWS : 0); ++tap_row) {
    for (index_t tap_column = 0; tap_column < TAP_COLUMNS; ++tap_column) {
      _Pragma("unroll 2") for (index_t iteration = 0; iteration < CEIL_DIV(INPUT_VECTORS, K_SPLITS);
                               ++iteration) {
        const index_t depth = iteration * K_SPLITS + split;
        if (INPUT_VECTORS % K_SPLITS != 0 && depth >= INPUT_VECTORS) break;
        union {
          INPUT_VECTOR vector;
          SCALAR scalars[INPUT_WIDTH];
        } inputs[TILE_PIXELS];
        UNROLL
        for (int p = 0; p < TILE_PIXELS; ++p) {
#if STAGES_INPUT
          inputs[p].vector = staged[place / GROUP_VECTORS + p * GROUP_PIXELS][depth];
#else
          inputs[p].vector =
              NAME(load_tap)(TENSORS, &windows[p], tap_row, tap_column, group, depth, true);
#endif
        }
        UNROLL
        for (int d = 0; d < INPUT_WIDTH; ++d) {
          UNROLL
          for (int v = 0; v < TILE_VECTORS; ++v) {
            const VECTOR weights =
                NAME(load_weight)(TENSORS, group, block, first_vector + v * GROUP_VECTORS,
                                  depth * INPUT_WIDTH + d, tap_row, tap_column);
            UNROLL
            for (int p = 0; p < TILE_PIXELS; ++p) {
              sums[p][v] = MULTIPLY_ADD((VECTOR)inputs[p].scalars[d], weights, sums[p][v]);
            }
          }
        }
      }
    }
  }

#define STORE(e, sum)                                                                           \
  NAME(store_pixel)(TENSORS, first_pixel + (e) / TILE_VECTORS * GROUP_PIXELS, group,            \
                    (block * TILE_VECTORS + (e) % TILE_VECTORS) * GROUP_VECTORS + first_vector, \
                    sum)
#if K_SPLITS == 1
  UNROLL
  for (uint e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e)
    STORE(e, sums[e / TILE_VECTORS][e % TILE_VECTORS]);
#else
  __local VECTOR(*partial)[K_SPLITS][kSplitItems] = scratch;
  if (STAGES_INPUT) barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL
  for (int e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e) {
    partial[e][split][place] = sums[e / TILE_VECTORS][e % TILE_VECTORS];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint e = split; e < TILE_PIXELS * TILE_VECTORS; e += K_SPLITS) {
    VECTOR sum = partial[e][0][place];
    for (int other = 1; other < K_SPLITS; ++other) sum += partial[e][other][place];
    STORE(e, sum);
  }
#endif
#undef STORE
}
