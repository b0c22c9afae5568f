// A large implicit GEMM on tensor cores. A work-group owns a tile of pixels by channels. Its
// operands pass through STAGES buffers in local memory, a k-tile of ROW_VECTORS vectors in each,
// and are copied there several k-tiles ahead. While one group stores its tile, another multiplies.
// If the stages hold all its weights, a group keeps them for ROUNDS tiles.
//
// A team owns strips of pixels by blocks of 32 channels. With WARPGROUPS it is four warps, whose
// strip is 64 pixels; else one warp, with 16. Either way a warp holds its sums as fragments.cl
// says.
#define TERM_VECTORS (TAP_ROWS * TAP_COLUMNS * INPUT_VECTORS)
#define K_TILES CEIL_DIV(TERM_VECTORS, ROW_VECTORS)
// Of a k-tile's rows, as much as the products take. A warpgroup's take two vectors each.
#define USED_VECTORS (WARPGROUPS && K_TILES == 1 ? CEIL_DIV(TERM_VECTORS, 2) * 2 : ROW_VECTORS)
#define BLOCKS (CEIL_DIV(VECTORS, 4) * VECTOR_BLOCKS)
#define STRIP (WARPGROUPS ? 64 : 16)
#define PIXEL_ROWS (GROUP_STRIPS * TILE_STRIPS * STRIP)
#define CHANNEL_ROWS (GROUP_BLOCKS * TILE_BLOCKS * 32)
#define PASS_ROWS (GROUP_SIZE / ROW_VECTORS)  // That all items together copy at once.

typedef struct {
  uint4 inputs[PIXEL_ROWS][ROW_VECTORS];
  uint4 weights[CHANNEL_ROWS][ROW_VECTORS];
} NAME(Stage);

INLINE uint NAME(place_in_row)(uint member) {
#if WARPGROUPS
  return MIXED_PLACE(member / ROW_VECTORS, member % ROW_VECTORS);
#else
  return member % ROW_VECTORS;
#endif
}

INLINE void NAME(copy_inputs)(TENSOR_PARAMETERS, __local NAME(Stage)* to, const Pixel* windows,
                              index_t group, uint member, uint k_tile) {
  if (member % ROW_VECTORS >= USED_VECTORS) return;
  const uint term = ROW_VECTORS * k_tile + member % ROW_VECTORS;
  const bool exists = TERM_VECTORS % ROW_VECTORS == 0 || term < TERM_VECTORS;
  const uint tap = TAP_ROWS * TAP_COLUMNS == 1        ? 0
                   : INPUT_VECTORS % ROW_VECTORS == 0 ? k_tile / (INPUT_VECTORS / ROW_VECTORS)
                                                      : term / INPUT_VECTORS;
  const uint depth = term - tap * INPUT_VECTORS;
  UNROLL
  for (int pass = 0; pass < CEIL_DIV(PIXEL_ROWS, PASS_ROWS); ++pass) {
    const uint row = member / ROW_VECTORS + pass * PASS_ROWS;
    if ((pass + 1) * PASS_ROWS > PIXEL_ROWS && row >= PIXEL_ROWS) break;
    __local uint4* place = &to->inputs[row][NAME(place_in_row)(member)];
#if HAS_STORED_INPUT
    Pixel at;
    const bool is_inside =
        NAME(find_tap)(TENSORS, &at, &windows[pass], tap / TAP_COLUMNS, tap % TAP_COLUMNS) &&
        exists;
    // A copy can only fill with zeros.
    if (FILLS_PADDING && READS_PADDING && !is_inside)
      *place = OUTSIDE;
    else
      start_copy(
          place, NAME(load_input_address)(TENSORS, at.batch, at.row, at.column, group, depth),
          is_inside && NAME(load_input_exists)(TENSORS, at.batch, at.row, at.column, group, depth),
          CACHES_INPUT);
#else
    *place = NAME(load_tap)(TENSORS, &windows[pass], tap / TAP_COLUMNS, tap % TAP_COLUMNS, group,
                            depth, exists);
#endif
  }
}

INLINE void NAME(copy_weights)(TENSOR_PARAMETERS, __local NAME(Stage)* to, index_t group,
                               uint first_block, uint member, uint k_tile) {
  if (member % ROW_VECTORS >= USED_VECTORS) return;
  UNROLL
  for (int pass = 0; pass < CEIL_DIV(CHANNEL_ROWS, PASS_ROWS); ++pass) {
    const uint row = member / ROW_VECTORS + pass * PASS_ROWS;
    if ((pass + 1) * PASS_ROWS > CHANNEL_ROWS && row >= CHANNEL_ROWS) break;
    uint block =
        first_block +
        (PASS_ROWS % 32 == 0 ? member / ROW_VECTORS / 32 + pass * (PASS_ROWS / 32) : row / 32);
    if (BLOCKS % (CHANNEL_ROWS / 32) != 0) block = LESSER(block, (uint)BLOCKS - 1);
    __local uint4* place = &to->weights[row][NAME(place_in_row)(member)];
#ifdef PACKED_WEIGHTS
    __global const uint4* first = (__global const uint4*)PACKED_WEIGHTS +
                                  (size_t)(group * BLOCKS + block) * (K_TILES * 32 * ROW_VECTORS);
    start_copy(place,
               first + (k_tile * 32 * ROW_VECTORS + row % 32 * ROW_VECTORS + member % ROW_VECTORS),
               true, false);
#else
    const uint channel =
                   LESSER(32 * block + CHANNEL_IN_BLOCK(row / 8 % 4, row % 8), (uint)CHANNELS - 1),
               depth = ROW_VECTORS * k_tile + member % ROW_VECTORS;
    start_copy(place, NAME(load_weight_address)(TENSORS, group, channel, depth, 0, 0),
               depth < TERM_VECTORS, false);
#endif
  }
}

// `pixel_row` and `channel_row` are the team's first.
INLINE void NAME(multiply)(SUM (*sums)[TILE_BLOCKS][4][4], __local const NAME(Stage)* stage,
                           uint pixel_row, uint channel_row, uint lane) {
#if WARPGROUPS
  const ulong inputs = describe_rows(stage->inputs[pixel_row]),
              weights = describe_rows(stage->weights[channel_row]);
  start_products();
  UNROLL
  for (int e = 0; e < USED_VECTORS / 2 * TILE_STRIPS; ++e) {
    const int s = e % TILE_STRIPS, part = e / TILE_STRIPS;
    NAME(multiply_rows)(sums[s], inputs + (64 * ROW_VECTORS * s + 2 * part), weights + 2 * part);
  }
  end_batch_of_products();
#else
  uint4 inputs[2 * TILE_STRIPS];
  UNROLL
  for (int p = 0; p < 2 * TILE_STRIPS; ++p)
    inputs[p] = stage->inputs[pixel_row + 8 * p + lane / 4][lane % 4];
  UNROLL
  for (int e = 0; e < 4 * TILE_BLOCKS; ++e) {
    const uint4 weights = stage->weights[channel_row + 8 * e + lane / 4][lane % 4];
    UNROLL
    for (int s = 0; s < TILE_STRIPS; ++s)
      MULTIPLY_VECTORS(sums[s][e / 4][e % 4], inputs[2 * s], inputs[2 * s + 1], weights);
  }
#endif
}

// An item's sums for one pixel, in VECTOR_BLOCKS blocks.
INLINE VECTOR NAME(vector_of)(SUM (*blocks)[4][4], int lower) {
#if VECTOR_BLOCKS == 2
  return (VECTOR)(ROW_OF_BLOCK(blocks[0], lower), ROW_OF_BLOCK(blocks[1], lower));
#else
  return (VECTOR)(ROW_OF_BLOCK(blocks[0], lower));
#endif
}

// With stages to spare, a k-tile's products need not end before the next k-tile's start.
#define UNFINISHED (WARPGROUPS && STAGES > 3 ? 1 : 0)
#define AHEAD (STAGES - 1 - UNFINISHED)

INLINE void NAME(find_windows)(TENSOR_PARAMETERS, Pixel* windows, uint origin, uint member) {
  UNROLL
  for (int pass = 0; pass < CEIL_DIV(PIXEL_ROWS, PASS_ROWS); ++pass)
    NAME(window_of)(TENSORS, &windows[pass], origin + member / ROW_VECTORS + pass * PASS_ROWS);
}

INLINE void NAME(copy_first_weights)(TENSOR_PARAMETERS, __local NAME(Stage)* stages, index_t group,
                                     uint first_block, uint member) {
  UNROLL
  for (int k_tile = 0; k_tile < LESSER(AHEAD, K_TILES); ++k_tile)
    NAME(copy_weights)(TENSORS, &stages[k_tile], group, first_block, member, k_tile);
}

INLINE void NAME(copy_first_inputs)(TENSOR_PARAMETERS, __local NAME(Stage)* stages,
                                    const Pixel* windows, index_t group, uint member) {
  NO_UNROLL
  for (uint k_tile = 0; k_tile < AHEAD; ++k_tile) {
    if (k_tile < K_TILES)
      NAME(copy_inputs)(TENSORS, &stages[k_tile], windows, group, member, k_tile);
    end_batch_of_copies();
  }
}

INLINE void NAME(sum_tile)(TENSOR_PARAMETERS, SUM (*sums)[TILE_BLOCKS][4][4],
                           __local NAME(Stage)* stages, const Pixel* windows, index_t group,
                           uint first_block, uint pixel_row, uint channel_row, uint member) {
#if WARPGROUPS
#define PIN_SUMS()                                         \
  UNROLL                                                   \
  for (int e = 0; e < 16 * TILE_STRIPS * TILE_BLOCKS; ++e) \
  PIN(SUM_REGISTER, sums[e / 16 / TILE_BLOCKS][e / 16 % TILE_BLOCKS][e / 4 % 4][e % 4])
  PIN_SUMS();
#endif
  NO_UNROLL
  for (uint k_tile = 0, read = 0, written = AHEAD; k_tile < K_TILES; ++k_tile) {
    AWAIT_COPIES(AHEAD - 1);
#if WARPGROUPS
    show_to_warpgroups();
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    if (WARPGROUPS) NAME(multiply)(sums, &stages[read], pixel_row, channel_row, member % 32);
    if (K_TILES > AHEAD && k_tile + AHEAD < K_TILES) {
      NAME(copy_weights)(TENSORS, &stages[written], group, first_block, member, k_tile + AHEAD);
      NAME(copy_inputs)(TENSORS, &stages[written], windows, group, member, k_tile + AHEAD);
    }
    end_batch_of_copies();
#if WARPGROUPS
    AWAIT_PRODUCTS(UNFINISHED);
#else
    NAME(multiply)(sums, &stages[read], pixel_row, channel_row, member % 32);
#endif
    read = read == STAGES - 1 ? 0 : read + 1;
    written = written == STAGES - 1 ? 0 : written + 1;
  }
#if WARPGROUPS
  AWAIT_PRODUCTS(0);
  PIN_SUMS();
#undef PIN_SUMS
#endif
}

// Outputs are finished some at a time, so that their loads overlap: a pixel's, or for bytes those
// that share their channels' scales.
INLINE void NAME(store_tile)(TENSOR_PARAMETERS, SUM (*sums)[TILE_BLOCKS][4][4], uint first_pixel,
                             index_t group, uint first_vector) {
  enum {
    kRows = 2 * TILE_STRIPS,
    kVectors = TILE_BLOCKS / VECTOR_BLOCKS,
    kTogether = SHARES_SCALES ? kRows : kVectors
  };
#define OWN_ROW (SHARES_SCALES ? i : turn)
#define OWN_VECTOR (SHARES_SCALES ? turn : i)
#define PLACE \
  first_pixel + STRIP*(OWN_ROW / 2) + 8 * (OWN_ROW % 2), group, first_vector + 4 * OWN_VECTOR
  UNROLL
  for (int turn = 0; turn < kRows * kVectors / kTogether; ++turn) {
    VECTOR results[kTogether];
    UNROLL
    for (int i = 0; i < kTogether; ++i)
      results[i] = NAME(finish_pixel)(
          TENSORS, PLACE,
          NAME(vector_of)(&sums[OWN_ROW / 2][VECTOR_BLOCKS * OWN_VECTOR], OWN_ROW % 2));
    UNROLL
    for (int i = 0; i < kTogether; ++i) NAME(store_pixel)(TENSORS, PLACE, results[i]);
  }
}

BODY {
  enum { kBlockTiles = CEIL_DIV(32 * BLOCKS, CHANNEL_ROWS) };
  const uint kPixelGroups = CEIL_DIV(PIXELS, PIXEL_ROWS * ROUNDS);
  const uint team = member / (2 * STRIP);
  const uint first_block = work_group % kBlockTiles * (CHANNEL_ROWS / 32);
  uint origin = work_group / kBlockTiles % kPixelGroups * PIXEL_ROWS;
  const index_t group = GROUPS == 1 ? 0 : work_group / kBlockTiles / kPixelGroups;
  const uint pixel_row = team / GROUP_BLOCKS * TILE_STRIPS * STRIP,
             channel_row = team % GROUP_BLOCKS * TILE_BLOCKS * 32;
  if (origin >= LIVE_PIXELS) return;

  __local NAME(Stage)* stages = scratch;
  NAME(copy_first_weights)(TENSORS, stages, group, first_block, member);
  Pixel windows[CEIL_DIV(PIXEL_ROWS, PASS_ROWS)];
  NAME(find_windows)(TENSORS, windows, origin, member);
  AWAIT_INPUTS();
  NAME(copy_first_inputs)(TENSORS, stages, windows, group, member);

  for (bool has_next = true; has_next;) {
    SUM sums[TILE_STRIPS][TILE_BLOCKS][4][4] = {};
    NAME(sum_tile)(TENSORS, sums, stages, windows, group, first_block, pixel_row, channel_row,
                   member);
    const uint first_pixel = origin + pixel_row + member % (2 * STRIP) / 32 * 16 + member % 32 / 4;
    uint first_vector = (4 * first_block + channel_row / 8) / VECTOR_BLOCKS + member % 4;
    origin += kPixelGroups * PIXEL_ROWS;
    has_next = ROUNDS > 1 && origin < LESSER(PIXELS, LIVE_PIXELS);
    if (has_next) {
      barrier(CLK_LOCAL_MEM_FENCE);
      NAME(find_windows)(TENSORS, windows, origin, member);
      NAME(copy_first_inputs)(TENSORS, stages, windows, group, member);
    }
    // The channels' constants are loaded again in each round, as no registers are left for them.
    if (ROUNDS > 1) __asm__ volatile("" : "+r"(first_vector));
    NAME(store_tile)(TENSORS, sums, first_pixel, group, first_vector);
  }
}
#undef AHEAD
#undef UNFINISHED
#undef PLACE
#undef OWN_VECTOR
#undef OWN_ROW
#undef PASS_ROWS
#undef CHANNEL_ROWS
#undef PIXEL_ROWS
#undef STRIP
#undef BLOCKS
#undef USED_VECTORS
#undef K_TILES
#undef TERM_VECTORS
