// A convolution by wgmma that copies each input pixel once, and not once for each tap. A work-group
// owns a rectangle of pixels. For each k-tile of K_VECTORS vectors of depths, a stage in local
// memory holds the patch of input under that rectangle, and the weights of all taps. A tap only
// moves the place at which the products start to read the patch.
//
// A team of four warps owns 8 rows, in TILE_STRIPS squares of 8x8 pixels, by TILE_BLOCKS blocks of
// 32 channels. A warp holds its sums as fragments.cl says.
#define TAPS (TAP_ROWS * TAP_COLUMNS)
#define K_TILES CEIL_DIV(INPUT_VECTORS, K_VECTORS)
#define CHANNEL_ROWS (32 * TILE_BLOCKS)
#define CHANNEL_TILES CEIL_DIV(CHANNELS, CHANNEL_ROWS)
#define WEIGHT_VECTORS (TAPS * K_VECTORS * CHANNEL_ROWS)

typedef struct {
  uint4 weights[TAPS][K_VECTORS][CHANNEL_ROWS];
  uint4 inputs[K_VECTORS][PLANE];
} NAME(Stage);

// For wgmma, of rows that lie in runs of 8 neighbouring vectors. Both distances count vectors.
INLINE ulong NAME(describe_runs)(__local const uint4* first, uint to_next_run,
                                 uint to_next_depths) {
  return upsample(to_next_run, (LOCAL_ADDRESS(first) & 0x3FFFF) >> 4 | to_next_depths << 16);
}

INLINE void NAME(copy_weights)(TENSOR_PARAMETERS, __local NAME(Stage)* to, uint channel_tile,
                               uint member, uint k_tile) {
  __global const uint4* from = (__global const uint4*)PACKED_WEIGHTS +
                               (size_t)(channel_tile * K_TILES + k_tile) * WEIGHT_VECTORS + member;
  UNROLL
  for (int first = 0; first < WEIGHT_VECTORS; first += GROUP_SIZE) {
    if (first + GROUP_SIZE <= WEIGHT_VECTORS || first + member < WEIGHT_VECTORS)
      start_copy((__local uint4*)to->weights + first + member, from + first, true, false);
  }
}

// `corner` is the rectangle's first pixel.
INLINE void NAME(copy_patch)(TENSOR_PARAMETERS, __local NAME(Stage)* to, const Pixel* corner,
                             index_t group, uint member, uint k_tile) {
  enum { kPixels = PATCH_ROWS * PATCH_COLUMNS, kInPass = GROUP_SIZE / K_VECTORS };
  const uint depth = K_VECTORS * k_tile + member % K_VECTORS;
  UNROLL
  for (int first = 0; first < kPixels; first += kInPass) {
    const uint pixel = first + member / K_VECTORS;
    if (first + kInPass > kPixels && pixel >= kPixels) break;
    const index_t row = corner->row - ROW_PAD + (index_t)(pixel / PATCH_COLUMNS),
                  column = corner->column - COLUMN_PAD + (index_t)(pixel % PATCH_COLUMNS);
    const bool exists = (uint)row < INPUT_ROWS && (uint)column < INPUT_COLUMNS &&
                        (INPUT_VECTORS % K_VECTORS == 0 || depth < INPUT_VECTORS);
    __local uint4* place = &to->inputs[member % K_VECTORS][pixel];
#if HAS_STORED_INPUT
    start_copy(place, NAME(load_input_address)(TENSORS, corner->batch, row, column, group, depth),
               exists && NAME(load_input_exists)(TENSORS, corner->batch, row, column, group, depth),
               false);
#else
    *place =
        exists ? NAME(load_input)(TENSORS, corner->batch, row, column, group, depth) : (uint4)0;
#endif
  }
}

INLINE void NAME(multiply_taps)(SUM (*sums)[TILE_BLOCKS][4][4], __local const NAME(Stage)* stage,
                                uint team, int first_tap, int end_tap) {
  const ulong inputs =
      NAME(describe_runs)(&stage->inputs[0][8 * PATCH_COLUMNS * team], PATCH_COLUMNS, PLANE);
  const ulong weights = NAME(describe_runs)(stage->weights[0][0], 8, CHANNEL_ROWS);
  UNROLL
  for (int e = 0; e < TAPS * K_VECTORS / 2 * TILE_STRIPS; ++e) {
    const int s = e % TILE_STRIPS, vector = e / TILE_STRIPS * 2 % K_VECTORS,
              tap = e / TILE_STRIPS * 2 / K_VECTORS;
    const int shift = tap / TAP_COLUMNS * ROW_DILATION * PATCH_COLUMNS +
                      tap % TAP_COLUMNS * COLUMN_DILATION + 8 * s;
    if (tap >= first_tap && tap < end_tap)
      NAME(multiply_rows)(sums[s], inputs + (vector * PLANE + shift),
                          weights + (tap * K_VECTORS + vector) * CHANNEL_ROWS);
  }
}

// Outputs are finished a strip at a time, so that their loads overlap.
INLINE void NAME(store_tile)(TENSOR_PARAMETERS, SUM (*sums)[TILE_BLOCKS][4][4], const Pixel* corner,
                             index_t group, uint first_vector, uint member) {
  enum { kTogether = TILE_BLOCKS <= 2 ? 2 * TILE_BLOCKS : TILE_BLOCKS };
  UNROLL
  for (int first = 0; first < 2 * TILE_STRIPS * TILE_BLOCKS; first += kTogether) {
    VECTOR results[kTogether];
    UNROLL
    for (int i = 0; i < 2 * kTogether; ++i) {
      const int e = first + i % kTogether;
      const int b = e % TILE_BLOCKS, lower = e / TILE_BLOCKS % 2, s = e / TILE_BLOCKS / 2;
      const index_t row = corner->row + member / 32 * 2 + lower,
                    column = corner->column + 8 * s + member % 32 / 4;
      const uint vector = first_vector + 4 * b;
      if (i < kTogether) {
        results[i] = (VECTOR)(ROW_OF_BLOCK(sums[s][b], lower));
#ifdef FINISHES_APART
        results[i] = NAME(epilogue)(TENSORS, corner->batch, LESSER(row, ROWS - 1),
                                    LESSER(column, COLUMNS - 1), group,
                                    LESSER(vector, (uint)VECTORS - 1), results[i]);
#endif
      } else if (row < ROWS && column < COLUMNS && vector < VECTORS) {
        NAME(store_output)(TENSORS, corner->batch, row, column, group, vector,
                           results[i - kTogether]);
      }
    }
  }
}

BODY {
  // The copies start once the tensor cores have work.
  enum { kAhead = STAGES - 1, kEarlyTaps = CEIL_DIV(TAPS, 4) };
  const uint channel_tile = work_group % (GROUPS * CHANNEL_TILES);
  const index_t group = channel_tile / CHANNEL_TILES;
  Pixel corner;
  NAME(first_of_part)(TENSORS, &corner, work_group / (GROUPS * CHANNEL_TILES), 8 * TEAMS,
                      8 * TILE_STRIPS);
  __local NAME(Stage)* stages = scratch;
  NAME(copy_weights)(TENSORS, stages, channel_tile, member, 0);
  AWAIT_INPUTS();
  NO_UNROLL
  for (uint k_tile = 0; k_tile < kAhead; ++k_tile) {
    if (k_tile < K_TILES) {
      if (k_tile > 0) NAME(copy_weights)(TENSORS, &stages[k_tile], channel_tile, member, k_tile);
      NAME(copy_patch)(TENSORS, &stages[k_tile], &corner, group, member, k_tile);
    }
    end_batch_of_copies();
  }

  SUM sums[TILE_STRIPS][TILE_BLOCKS][4][4] = {};
#define PIN_SUMS()                                         \
  UNROLL                                                   \
  for (int e = 0; e < 16 * TILE_STRIPS * TILE_BLOCKS; ++e) \
  PIN(SUM_REGISTER, sums[e / 16 / TILE_BLOCKS][e / 16 % TILE_BLOCKS][e / 4 % 4][e % 4])
  PIN_SUMS();
  NO_UNROLL
  for (uint k_tile = 0, read = 0, written = kAhead; k_tile < K_TILES; ++k_tile) {
    AWAIT_COPIES(kAhead - 1);
    show_to_warpgroups();
    barrier(CLK_LOCAL_MEM_FENCE);
    start_products();
    NAME(multiply_taps)(sums, &stages[read], member / 128, 0, kEarlyTaps);
    end_batch_of_products();
    if (K_TILES > kAhead && k_tile + kAhead < K_TILES) {
      NAME(copy_weights)(TENSORS, &stages[written], channel_tile, member, k_tile + kAhead);
      NAME(copy_patch)(TENSORS, &stages[written], &corner, group, member, k_tile + kAhead);
    }
    end_batch_of_copies();
    start_products();
    NAME(multiply_taps)(sums, &stages[read], member / 128, kEarlyTaps, TAPS);
    end_batch_of_products();
    AWAIT_PRODUCTS(0);
    written = read;
    read = read == STAGES - 1 ? 0 : read + 1;
  }
  PIN_SUMS();
#undef PIN_SUMS
  NAME(store_tile)(TENSORS, sums, &corner, group,
                   channel_tile % CHANNEL_TILES * 4 * TILE_BLOCKS + member % 4, member);
}
#undef WEIGHT_VECTORS
#undef CHANNEL_TILES
#undef CHANNEL_ROWS
#undef K_TILES
#undef TAPS
