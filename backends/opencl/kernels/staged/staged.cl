// An implicit GEMM for CPUs. An item first copies the input under its pixels to a private patch,
// padding included. The register tile's loops then have no bounds test, and only literal offsets.
//
// A deep layer is taken in chunks of CHUNK depths, so that the patch and the weights stay cached.
// Narrow integers go several to a word, and each word then counts as one depth: words.h.
BODY {
  enum {
    kPixels = TILE_ROWS * TILE_COLUMNS,
    kTilesInRow = CEIL_DIV(ITEM_COLUMNS, TILE_COLUMNS),
    kTiles = CEIL_DIV(ITEM_ROWS, TILE_ROWS) * kTilesInRow,
    kChunks = WORDS / CHUNK,
    kChunkVectors = INPUT_VECTORS / kChunks,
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

  union {
    INPUT_VECTOR vectors[PATCH_ROWS][PATCH_COLUMNS][PITCH / INPUT_WIDTH];
    SCALAR scalars[PATCH_ROWS * PATCH_COLUMNS * PITCH];
  } patch;
  VECTOR kept[kChunks > 1 ? ITEM_BLOCKS * kTiles : 1][kPixels][TILE_VECTORS];
  NO_UNROLL
  for (index_t chunk = 0; chunk < kChunks; ++chunk) {
    NO_UNROLL
    for (index_t y = 0; y < patch_rows; ++y) {
      const index_t row = first_row * ROW_STRIDE - ROW_PAD + y;
      NO_UNROLL
      for (index_t x = 0; x < patch_columns; ++x) {
        const index_t column = first_column * COLUMN_STRIDE - COLUMN_PAD + x;
        if (row >= 0 && row < INPUT_ROWS && column >= 0 && column < INPUT_COLUMNS) {
          for (index_t v = 0; v < kChunkVectors; ++v) {
            patch.vectors[y][x][v] =
                NAME(load_input)(TENSORS, batch, row, column, group, chunk * kChunkVectors + v);
          }
        } else {
          for (index_t v = 0; v < kChunkVectors; ++v) patch.vectors[y][x][v] = OUTSIDE;
        }
      }
    }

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
#define WEIGHTS(v) \
  NAME(load_weight)(TENSORS, group, block, v, chunk * CHUNK + depth, tap_row, tap_column)
#if STAGES_WEIGHTS
      VECTOR dequantised[TAP_ROWS * TAP_COLUMNS][CHUNK][TILE_VECTORS];
      NO_UNROLL
      for (index_t tap = 0; tap < TAP_ROWS * TAP_COLUMNS; ++tap) {
        const index_t tap_row = tap / TAP_COLUMNS, tap_column = tap % TAP_COLUMNS;
        _Pragma("unroll 2") for (index_t depth = 0; depth < CHUNK; ++depth) {
          UNROLL
          for (int v = 0; v < TILE_VECTORS; ++v) dequantised[tap][depth][v] = WEIGHTS(v);
        }
      }
#undef WEIGHTS
#define WEIGHTS(v) dequantised[tap_row * TAP_COLUMNS + tap_column][depth][v]
#endif
      NO_UNROLL
      for (index_t y = 0; y < rows; y += TILE_ROWS) {
        NO_UNROLL
        for (index_t x = 0; x < columns; x += TILE_COLUMNS) {
          const index_t tile =
              (block - first_block) * kTiles + y / TILE_ROWS * kTilesInRow + x / TILE_COLUMNS;
          VECTOR(*finished)[TILE_VECTORS] = kept[kChunks > 1 ? tile : 0];
          VECTOR sums[kPixels][TILE_VECTORS];
          UNROLL
          for (int p = 0; p < kPixels; ++p) {
            UNROLL
            for (int v = 0; v < TILE_VECTORS; ++v) sums[p][v] = chunk > 0 ? finished[p][v] : 0;
          }
          NO_UNROLL
          for (index_t tap_row = 0; tap_row < TAP_ROWS; ++tap_row) {
            NO_UNROLL
            for (index_t tap_column = 0; tap_column < TAP_COLUMNS; ++tap_column) {
              const SCALAR* corner =
                  patch.scalars + ((y * ROW_STRIDE + tap_row * ROW_DILATION) * PATCH_COLUMNS +
                                   x * COLUMN_STRIDE + tap_column * COLUMN_DILATION) *
                                      PITCH;
              NO_UNROLL
              for (index_t depth = 0; depth < CHUNK; ++depth) {
#if PREFETCHES
                PREFETCH(ahead);
                ahead += CEIL_DIV(kWordBytes, kTiles);
#endif
                VECTOR weights[TILE_VECTORS];
                UNROLL
                for (int v = 0; v < TILE_VECTORS; ++v) weights[v] = WEIGHTS(v);
                UNROLL
                for (int p = 0; p < kPixels; ++p) {
                  const int pixel = p / TILE_COLUMNS * ROW_STRIDE * PATCH_COLUMNS +
                                    p % TILE_COLUMNS * COLUMN_STRIDE;
                  const VECTOR input = corner[pixel * PITCH + depth];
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
                                   block * TILE_VECTORS + v, finished[i * TILE_COLUMNS + j][v]);
              }
            }
          }
        }
      }
    }
  }
}
#undef WEIGHTS
