// An implicit GEMM for GPUs with local memory. A work-group owns a tile of pixels by channels, and
// both operands pass through two buffers there, a k-tile of 4 * K_TILE_VECTORS terms in each. The
// next k-tile is loaded into registers while this one is multiplied.
//
// An item owns TILE_QUADS runs of four pixels by TILE_VECTORS vectors of channels. So that a small
// layer still fills the device, split-K deals each k-tile's terms out to K_SPLITS layers of items.
// A term is a float or a word of four bytes, and a VECTOR has four lanes.
#define TERM_VECTORS (TAP_ROWS * TAP_COLUMNS * INPUT_VECTORS)
#define K_TILES CEIL_DIV(TERM_VECTORS, K_TILE_VECTORS)
#define GROUP_PIXELS (4 * TILE_QUADS * GROUP_QUADS)
#define ROW_VECTORS (TILE_VECTORS * GROUP_VECTORS)
#define INPUT_PASSES CEIL_DIV(GROUP_PIXELS* K_TILE_VECTORS, GROUP_SIZE)
#define WEIGHT_PASSES CEIL_DIV(4 * K_TILE_VECTORS * ROW_VECTORS, GROUP_SIZE)

// Lane d of vector v is term d * K_TILE_VECTORS + v. With that and the padding, the items that
// store their inputs at one time use different banks.
typedef struct {
  VECTOR inputs[4 * K_TILE_VECTORS][(GROUP_PIXELS + PADDING) / 4];
  VECTOR weights[4 * K_TILE_VECTORS * ROW_VECTORS];
} NAME(Stage);

INLINE void NAME(fetch_inputs)(TENSOR_PARAMETERS, VECTOR* inputs, const Pixel* windows,
                               index_t group, uint member, uint k_tile) {
  const uint term = k_tile * K_TILE_VECTORS + member % K_TILE_VECTORS;
  const uint tap = TAP_ROWS * TAP_COLUMNS == 1 ? 0 : term / INPUT_VECTORS;
  UNROLL
  for (int pass = 0; pass < INPUT_PASSES; ++pass) {
    inputs[pass] = NAME(load_tap)(TENSORS, &windows[pass], tap / TAP_COLUMNS, tap % TAP_COLUMNS,
                                  group, term - tap * INPUT_VECTORS,
                                  TERM_VECTORS % K_TILE_VECTORS == 0 || term < TERM_VECTORS);
  }
}

INLINE void NAME(fetch_weights)(TENSOR_PARAMETERS, VECTOR* weights, index_t group, index_t block,
                                uint member, uint k_tile) {
  UNROLL
  for (int pass = 0; pass < WEIGHT_PASSES; ++pass) {
    const uint place =
        LESSER(member + pass * GROUP_SIZE, (uint)4 * K_TILE_VECTORS * ROW_VECTORS - 1);
#ifdef LOAD_PACKED
    weights[pass] = LOAD_PACKED(group, block, k_tile, place);
#else
    const uint term = k_tile * K_TILE_VECTORS + place / ROW_VECTORS % K_TILE_VECTORS;
    const uint tap = term / INPUT_VECTORS,
               depth = 4 * (term % INPUT_VECTORS) + place / ROW_VECTORS / K_TILE_VECTORS;
    weights[pass] = 0;
    if (term < TERM_VECTORS && depth < DEPTH)
      weights[pass] = NAME(load_weight)(TENSORS, group, block, place % ROW_VECTORS, depth,
                                        tap / TAP_COLUMNS, tap % TAP_COLUMNS);
#endif
  }
}

INLINE void NAME(stage)(__local NAME(Stage)* to, const VECTOR* inputs, const VECTOR* weights,
                        uint member) {
  UNROLL
  for (int pass = 0; pass < INPUT_PASSES; ++pass) {
    const uint pixel = (member + pass * GROUP_SIZE) / K_TILE_VECTORS;
    if ((pass + 1) * GROUP_SIZE > GROUP_PIXELS * K_TILE_VECTORS && pixel >= GROUP_PIXELS) break;
    __local SCALAR* first = (__local SCALAR*)to->inputs[member % K_TILE_VECTORS] + pixel;
    enum { kApart = K_TILE_VECTORS * (GROUP_PIXELS + PADDING) };
    first[0] = inputs[pass].x;
    first[kApart] = inputs[pass].y;
    first[2 * kApart] = inputs[pass].z;
    first[3 * kApart] = inputs[pass].w;
  }
  UNROLL
  for (int pass = 0; pass < WEIGHT_PASSES; ++pass) {
    const uint place = member + pass * GROUP_SIZE;
    if ((pass + 1) * GROUP_SIZE <= 4 * K_TILE_VECTORS * ROW_VECTORS ||
        place < 4 * K_TILE_VECTORS * ROW_VECTORS)
      to->weights[place] = weights[pass];
  }
}

BODY {
  enum {
    kSplitItems = GROUP_QUADS * GROUP_VECTORS,
    kSums = 4 * TILE_QUADS * TILE_VECTORS,
    kBlocks = CEIL_DIV(VECTORS, ROW_VECTORS),
  };
  const int kPixelTiles = CEIL_DIV(PIXELS, GROUP_PIXELS);
  const uint place = member % kSplitItems, split = K_SPLITS == 1 ? 0 : member / kSplitItems;
  // Neighbours cover 8 vectors at most, so that they read few different ones of each operand.
  enum { kRun = GROUP_VECTORS % 8 == 0 ? 8 : GROUP_VECTORS };
  const uint quad = place / kRun % GROUP_QUADS,
             vector = place % kRun + place / kRun / GROUP_QUADS * kRun;
  const index_t block = work_group % kBlocks;
  const uint origin = work_group / kBlocks % kPixelTiles * GROUP_PIXELS;
  const index_t group = GROUPS == 1 ? 0 : work_group / kBlocks / kPixelTiles;
  // PoCL 3.1 miscompiles a return ahead of a barrier, so only the k-tiles are skipped.
  const uint k_tiles = LIVE_PIXELS == INT_MAX || origin < LIVE_PIXELS ? K_TILES : 1;

  __local NAME(Stage)* stages = scratch;
  VECTOR next_inputs[INPUT_PASSES], next_weights[WEIGHT_PASSES], sums[kSums];
  UNROLL
  for (int e = 0; e < kSums; ++e) sums[e] = 0;
  Pixel windows[INPUT_PASSES];
  UNROLL
  for (int pass = 0; pass < INPUT_PASSES; ++pass)
    NAME(window_of)(TENSORS, &windows[pass],
                    origin + (member + pass * GROUP_SIZE) / K_TILE_VECTORS);
  NAME(fetch_weights)(TENSORS, next_weights, group, block, member, 0);
  AWAIT_INPUTS();
  NAME(fetch_inputs)(TENSORS, next_inputs, windows, group, member, 0);

  NO_UNROLL
  for (uint k_tile = 0; k_tile < k_tiles; ++k_tile) {
    __local NAME(Stage)* stage = &stages[k_tile % 2];
    NAME(stage)(stage, next_inputs, next_weights, member);
    // The barrier keeps a compiler from putting these off. The last k-tile loads itself again,
    // which spares the loop a branch.
    if (K_TILES > 1) {
      NAME(fetch_inputs)(TENSORS, next_inputs, windows, group, member,
                         LESSER(k_tile + 1, (uint)K_TILES - 1));
      NAME(fetch_weights)(TENSORS, next_weights, group, block, member,
                          LESSER(k_tile + 1, (uint)K_TILES - 1));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 8") for (int own = 0; own < 4 * K_TILE_VECTORS / K_SPLITS; ++own) {
      const uint term = own * K_SPLITS + split;
      VECTOR weights[TILE_VECTORS];
      UNROLL
      for (int v = 0; v < TILE_VECTORS; ++v)
        weights[v] = stage->weights[term * ROW_VECTORS + v * GROUP_VECTORS + vector];
      UNROLL
      for (int q = 0; q < TILE_QUADS; ++q) {
        const VECTOR inputs = stage->inputs[term][q * GROUP_QUADS + quad];
        const SCALAR lanes[4] = {inputs.x, inputs.y, inputs.z, inputs.w};
        UNROLL
        for (int e = 0; e < 4 * TILE_VECTORS; ++e) {
          VECTOR* sum = &sums[4 * TILE_VECTORS * q + e];
          *sum = MULTIPLY_ADD((VECTOR)lanes[e / TILE_VECTORS], weights[e % TILE_VECTORS], *sum);
        }
      }
    }
  }

  // The sums are finished ROUND_SUMS at a time, and each split takes its share of those.
#define PIXEL_OF(e) \
  (origin + 4 * ((e) / (4 * TILE_VECTORS) * GROUP_QUADS + quad) + (e) / TILE_VECTORS % 4)
#define VECTOR_OF(e) (block * ROW_VECTORS + (e) % TILE_VECTORS * GROUP_VECTORS + vector)
  enum { kShare = CEIL_DIV(ROUND_SUMS, K_SPLITS) };
  VECTOR results[kSums / ROUND_SUMS][kShare];
  UNROLL
  for (int round = 0; round < kSums / ROUND_SUMS; ++round) {
#if K_SPLITS > 1
    __local VECTOR(*partial)[K_SPLITS][kSplitItems] = scratch;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int e = 0; e < ROUND_SUMS; ++e) partial[e][split][place] = sums[round * ROUND_SUMS + e];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    UNROLL
    for (int i = 0; i < kShare; ++i) {
#if K_SPLITS > 1
      results[round][i] = 0;
      UNROLL
      for (int other = 0; other < K_SPLITS; ++other)
        results[round][i] +=
            partial[LESSER(i * K_SPLITS + split, (uint)ROUND_SUMS - 1)][other][place];
#else
      results[round][i] = sums[round * ROUND_SUMS + i];
#endif
    }
  }
  UNROLL
  for (int round = 0; round < kSums / ROUND_SUMS; ++round) {
    UNROLL
    for (int i = 0; i < kShare; ++i) {
      const uint e = round * ROUND_SUMS + LESSER(i * K_SPLITS + split, (uint)ROUND_SUMS - 1);
      results[round][i] =
          NAME(finish_pixel)(TENSORS, PIXEL_OF(e), group, VECTOR_OF(e), results[round][i]);
    }
    UNROLL
    for (int i = 0; i < kShare; ++i) {
      const uint e = round * ROUND_SUMS + i * K_SPLITS + split;
      if (ROUND_SUMS % K_SPLITS == 0 || i * K_SPLITS + split < ROUND_SUMS)
        NAME(store_pixel)(TENSORS, PIXEL_OF(e), group, VECTOR_OF(e), results[round][i]);
    }
  }
}
#undef VECTOR_OF
#undef PIXEL_OF
#undef WEIGHT_PASSES
#undef INPUT_PASSES
#undef ROW_VECTORS
#undef GROUP_PIXELS
#undef K_TILES
#undef TERM_VECTORS
