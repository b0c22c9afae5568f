// An implicit GEMM for CPUs. An item first copies the input under its pixels to a private patch,
// padding included. The register tile's loops then have no bounds test, and only literal offsets.
//
// A deep layer is taken in chunks of CHUNK depths, so that the patch and the weights stay cached.
// Narrow integers go several to a word, and each word then counts as one depth: words.h.
//
// A dilated window's patch would be mostly unused, so BY_TAPS makes each tap a chunk of its own. A
// tile then passes over the taps at which it has only padding, which in an atrous layer are most.
//
// Where the channels would leave lanes empty, a vector of SUMS has LANE_DEPTHS partial sums for
// each channel. The tile then repeats that many neighbouring inputs across it.

// The values of STAGING: operands.h.
#define BY_PIXELS 0
#define BY_ROWS 1
#define BY_PLANES 2
#define IN_PLACE 3
#define BY_TAPS 4

// Whether `count` windows that start at `first` have a tap inside an input of that length.
#define REACHES(first, count, stride, length) \
  ((first) + ((count) - 1) * (stride) >= 0 && (first) < (length))

BODY {
  enum {
    kPixels = TILE_ROWS * TILE_COLUMNS,
    kTilesInRow = CEIL_DIV(ITEM_COLUMNS, TILE_COLUMNS),
    kTiles = CEIL_DIV(ITEM_ROWS, TILE_ROWS) * kTilesInRow,
    kDepthChunks = WORDS / CHUNK,
    kTapRows = STAGING == BY_TAPS ? 1 : TAP_ROWS,
    kTapColumns = STAGING == BY_TAPS ? 1 : TAP_COLUMNS,
    kChunks = kDepthChunks * (TAP_ROWS / kTapRows) * (TAP_COLUMNS / kTapColumns),
  };
  const int kParts = BATCH * CEIL_DIV(ROWS, ITEM_ROWS) * CEIL_DIV(COLUMNS, ITEM_COLUMNS);
  const int kBlocks = CEIL_DIV(VECTORS, TILE_VECTORS);

  // Items that share weights are neighbours, so a core keeps those in its cache.
  Pixel first;
  NAME(first_of_part)(TENSORS, &first, work_group % kParts, ITEM_ROWS, ITEM_COLUMNS);
  const index_t batch = first.batch, first_row = first.row, first_column = first.column;
  const index_t first_block = work_group / kParts % CEIL_DIV(kBlocks, ITEM_BLOCKS) * ITEM_BLOCKS;
  const index_t group = work_group / kParts / CEIL_DIV(kBlocks, ITEM_BLOCKS);
  if ((batch * ROWS + first_row) * COLUMNS + first_column >= LIVE_PIXELS) return;

  const index_t rows = LESSER(ITEM_ROWS, ROWS - first_row);
  const index_t columns = LESSER(ITEM_COLUMNS, COLUMNS - first_column);
  const index_t end_block = LESSER(first_block + ITEM_BLOCKS, kBlocks);
  // An item at the edge stages only what its tiles reach.
  const index_t patch_rows = PATCH_ROWS - (ITEM_ROWS - rows) / TILE_ROWS * TILE_ROWS * ROW_STRIDE;
  const index_t patch_columns =
      PATCH_COLUMNS - (ITEM_COLUMNS - columns) / TILE_COLUMNS * TILE_COLUMNS * COLUMN_STRIDE;

#if STAGING != IN_PLACE
  union {
    INPUT_VECTOR vectors[PATCH_SCALARS / INPUT_WIDTH];
    SCALAR scalars[PATCH_SCALARS];
  } patch;
#endif
  SUMS kept[kChunks > 1 ? ITEM_BLOCKS * kTiles : 1][kPixels][TILE_VECTORS];
  NO_UNROLL
  for (index_t chunk = 0; chunk < kChunks; ++chunk) {
    const index_t depth_chunk = STAGING == BY_TAPS ? chunk % kDepthChunks : chunk;
    const index_t first_tap = STAGING == BY_TAPS ? chunk / kDepthChunks : 0;
    const index_t first_tap_row = first_tap / TAP_COLUMNS,
                  first_tap_column = first_tap % TAP_COLUMNS;
    const index_t top = first_row * ROW_STRIDE - ROW_PAD + first_tap_row * ROW_DILATION;
    const index_t left =
        first_column * COLUMN_STRIDE - COLUMN_PAD + first_tap_column * COLUMN_DILATION;
#define IS_LIVE(y, rows, x, columns)                                 \
  (STAGING != BY_TAPS ||                                             \
   (REACHES(top + (y) * ROW_STRIDE, rows, ROW_STRIDE, INPUT_ROWS) && \
    REACHES(left + (x) * COLUMN_STRIDE, columns, COLUMN_STRIDE, INPUT_COLUMNS)))
    if (!IS_LIVE(0, ITEM_ROWS, 0, ITEM_COLUMNS) && chunk > 0 && chunk < kChunks - 1) continue;
#if STAGING == BY_PIXELS || STAGING == BY_TAPS
    enum { kChunkVectors = INPUT_VECTORS / kDepthChunks };
    const index_t skew = 0;
    NO_UNROLL
    for (index_t y = 0; y < patch_rows; ++y) {
      const index_t row = top + y;
      NO_UNROLL
      for (index_t x = 0; x < patch_columns; ++x) {
        const index_t column = left + x;
        INPUT_VECTOR* to = patch.vectors + (y * ROW_PITCH + x * COLUMN_PITCH) / INPUT_WIDTH;
        if (row >= 0 && row < INPUT_ROWS && column >= 0 && column < INPUT_COLUMNS) {
          for (index_t v = 0; v < kChunkVectors; ++v) {
            to[v] = NAME(load_input)(TENSORS, batch, row, column, group,
                                     depth_chunk * kChunkVectors + v);
          }
        } else {
          for (index_t v = 0; v < kChunkVectors; ++v) to[v] = OUTSIDE;
        }
      }
    }
#elif STAGING != IN_PLACE
    // The vectors keep their places in the input's rows, so the patch starts within the first.
    const index_t start = left * COLUMN_PITCH;
    const index_t skew = start & (INPUT_WIDTH - 1), length = INPUT_COLUMNS * COLUMN_PITCH;
    NO_UNROLL
    for (index_t plane = 0; plane < (STAGING == BY_PLANES ? CHUNK : 1); ++plane) {
      NO_UNROLL
      for (index_t y = 0; y < patch_rows; ++y) {
        const index_t row = top + y;
        INPUT_VECTOR* to = patch.vectors + (plane * DEPTH_PITCH + y * ROW_PITCH) / INPUT_WIDTH;
        NO_UNROLL
        for (index_t at = start - skew; at < start + patch_columns * COLUMN_PITCH;
             at += INPUT_WIDTH) {
          INPUT_VECTOR input = 0;
          if (row >= 0 && row < INPUT_ROWS && at >= 0 && at < length) {
            input = NAME(load_input)(TENSORS, batch, row, at / INPUT_WIDTH, group,
                                     chunk * CHUNK + plane);
            input = LANE_NUMBERS(INPUT_WIDTH) < (int)(length - at) ? input : (INPUT_VECTOR)0;
          }
          *to++ = input;
        }
      }
    }
#endif

    NO_UNROLL
    for (index_t block = first_block; block < end_block; ++block) {
#if PREFETCHES
      // The tiles fetch the next weights bit by bit, so that those are cached in time.
      enum {
        kWordBytes = TILE_VECTORS * WIDTH * DEPTHS_IN_WORD * WEIGHT_BITS / 8,
        kBlockBytes = TAP_ROWS * TAP_COLUMNS * WORDS * kWordBytes,
      };
      const index_t next = kChunks == 1 || block + 1 < end_block
                               ? (block + 1) * kBlockBytes + chunk * CHUNK * kWordBytes
                               : first_block * kBlockBytes + (chunk + 1) * CHUNK * kWordBytes;
      __global const char* ahead =
          (__global const char*)PACKED_WEIGHTS + group * kBlocks * kBlockBytes + next;
#endif
#define WEIGHTS(v)                                                                         \
  NAME(load_weight)(TENSORS, group, block, v, depth_chunk * (CHUNK / LANE_DEPTHS) + depth, \
                    first_tap_row + tap_row, first_tap_column + tap_column)
#if STAGES_WEIGHTS
      VECTOR staged[TAP_ROWS * TAP_COLUMNS][CEIL_DIV(CHUNK, WIDTH) * WIDTH][TILE_VECTORS];
#if TRANSPOSES_WEIGHTS
      NO_UNROLL
      for (index_t v = 0; v < TILE_VECTORS; ++v) {
        NO_UNROLL
        for (index_t depth = 0; depth < CHUNK; depth += WIDTH) {
          VECTOR square[WIDTH];
          NO_UNROLL
          for (index_t i = 0; i < WIDTH; ++i) {
            const index_t channel = LESSER((block * TILE_VECTORS + v) * WIDTH + i, CHANNELS - 1);
            square[i] =
                NAME(load_weight_depths)(TENSORS, group, channel, (chunk * CHUNK + depth) / WIDTH);
          }
          TRANSPOSE(VECTOR, WIDTH, square)
          UNROLL
          for (int i = 0; i < WIDTH; ++i) staged[0][depth + i][v] = square[i];
        }
      }
#else
      NO_UNROLL
      for (index_t tap = 0; tap < TAP_ROWS * TAP_COLUMNS; ++tap) {
        const index_t tap_row = tap / TAP_COLUMNS, tap_column = tap % TAP_COLUMNS;
        _Pragma("unroll 2") for (index_t depth = 0; depth < CHUNK; ++depth) {
          UNROLL
          for (int v = 0; v < TILE_VECTORS; ++v) staged[tap][depth][v] = WEIGHTS(v);
        }
      }
#endif
#undef WEIGHTS
#define WEIGHTS(v) staged[tap_row * TAP_COLUMNS + tap_column][depth][v]
#endif
      NO_UNROLL
      for (index_t y = 0; y < rows; y += TILE_ROWS) {
        NO_UNROLL
        for (index_t x = 0; x < columns; x += TILE_COLUMNS) {
          const index_t tile =
              (block - first_block) * kTiles + y / TILE_ROWS * kTilesInRow + x / TILE_COLUMNS;
          // In place, a tile that would pass the last pixel starts sooner.
          const index_t back =
              STAGING == IN_PLACE && HAS_FIXED_COLUMNS && COLUMNS % TILE_COLUMNS != 0
                  ? TILE_COLUMNS - LESSER(TILE_COLUMNS, columns - x)
                  : 0;
          SUMS(*finished)[TILE_VECTORS] = kept[kChunks > 1 ? tile : 0];
          SUMS sums[kPixels][TILE_VECTORS];
          UNROLL
          for (int p = 0; p < kPixels; ++p) {
            UNROLL
            for (int v = 0; v < TILE_VECTORS; ++v) sums[p][v] = chunk > 0 ? finished[p][v] : 0;
          }
          const index_t tap_rows = IS_LIVE(y, TILE_ROWS, x, TILE_COLUMNS) ? kTapRows : 0;
          NO_UNROLL
          for (index_t tap_row = 0; tap_row < tap_rows; ++tap_row) {
            NO_UNROLL
            for (index_t tap_column = 0; tap_column < kTapColumns; ++tap_column) {
#if STAGING != IN_PLACE
              const SCALAR* corner =
                  patch.scalars + skew + (y * ROW_STRIDE + tap_row * ROW_DILATION) * ROW_PITCH +
                  (x * COLUMN_STRIDE + tap_column * COLUMN_DILATION) * COLUMN_PITCH;
#endif
              NO_UNROLL
              for (index_t depth = 0; depth < CHUNK / LANE_DEPTHS; ++depth) {
#if PREFETCHES
                PREFETCH(ahead);
                ahead += CEIL_DIV(kWordBytes * LANE_DEPTHS, kTiles);
#endif
                SUMS weights[TILE_VECTORS];
                UNROLL
                for (int v = 0; v < TILE_VECTORS; ++v) weights[v] = WEIGHTS(v);
                UNROLL
                for (int p = 0; p < kPixels; ++p) {
#if STAGING == IN_PLACE
                  const index_t column = first_column + x - back + p;
                  const TERM term = NAME(load_input)(
                      TENSORS, batch, 0, HAS_FIXED_COLUMNS ? column : LESSER(column, COLUMNS - 1),
                      group, chunk * (CHUNK / LANE_DEPTHS) + depth);
#else
                  const TERM term = LOAD_TERM(corner + depth * LANE_DEPTHS * DEPTH_PITCH +
                                              p / TILE_COLUMNS * ROW_STRIDE * ROW_PITCH +
                                              p % TILE_COLUMNS * COLUMN_STRIDE * COLUMN_PITCH);
#endif
                  const SUMS input = REPEATED(term);
                  UNROLL
                  for (int v = 0; v < TILE_VECTORS; ++v) {
                    sums[p][v] = MULTIPLY_ADD(input, weights[v], sums[p][v]);
                  }
                }
              }
            }
          }

          // Through memory, so that the epilogue is compiled once and not for each pixel.
          UNROLL
          for (int p = 0; p < kPixels; ++p) {
            UNROLL
            for (int v = 0; v < TILE_VECTORS; ++v) finished[p][v] = sums[p][v];
          }
          if (chunk < kChunks - 1) continue;
          NO_UNROLL
          for (index_t i = 0; i < LESSER(TILE_ROWS, rows - y); ++i) {
            NO_UNROLL
            for (index_t j = 0; j < LESSER(TILE_COLUMNS, columns - x); ++j) {
              UNROLL
              for (int v = 0; v < TILE_VECTORS; ++v) {
                if (VECTORS % TILE_VECTORS != 0 && block * TILE_VECTORS + v >= VECTORS) continue;
                NAME(store_output)(TENSORS, batch, first_row + y + i, first_column + x + j, group,
                                   block * TILE_VECTORS + v,
                                   NAME(fold)(finished[i * TILE_COLUMNS + back + j][v]));
              }
            }
          }
        }
      }
    }
  }
}
#undef WEIGHTS
#undef IS_LIVE
#undef REACHES
#undef BY_TAPS
#undef IN_PLACE
#undef BY_PLANES
#undef BY_ROWS
#undef BY_PIXELS
