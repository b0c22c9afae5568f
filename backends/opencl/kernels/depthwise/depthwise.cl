// A depthwise convolution, with the groups along the vectors. A register tile is a run of pixels in
// one row, whose windows overlap, so each input vector is loaded once for all the taps that use it.
BODY {
  enum {
    kShares = CEIL_DIV(VECTORS, ITEM_VECTORS),
    kSpan = (TILE_COLUMNS - 1) * COLUMN_STRIDE + (TAP_COLUMNS - 1) * COLUMN_DILATION + 1,
    // A wide or dilated window is taken tap by tap instead.
    kSharesLoads = COLUMN_DILATION == 1 && kSpan <= 24,
    kTapsAtOnce = kSharesLoads ? TAP_COLUMNS : 1,
    kLoads = kSharesLoads ? kSpan : TILE_COLUMNS,
    kLoadStride = kSharesLoads ? 1 : COLUMN_STRIDE,
  };
  const int kTiles = CEIL_DIV(COLUMNS, TILE_COLUMNS);
  const int kLastLeft = (kTiles - 1) * TILE_COLUMNS * COLUMN_STRIDE - COLUMN_PAD;

  if (ITEM >= ITEMS) return;
  Pixel first;
#if RUN_VECTORS > 0
  // A work-group takes a run of vectors down the rows, so that its windows overlap in its cache.
  enum { kRuns = VECTORS / RUN_VECTORS };
  const uint strip = ITEM / RUN_VECTORS / ROWS;
  const index_t first_vector = strip % kRuns * RUN_VECTORS + ITEM % RUN_VECTORS;
  first.row = ITEM / RUN_VECTORS % ROWS;
  first.column = strip / kRuns % kTiles * TILE_COLUMNS;
  first.batch = BATCH == 1 ? 0 : strip / kRuns / kTiles;
#else
  const index_t first_vector = ITEM % kShares * ITEM_VECTORS;
  NAME(first_of_part)(TENSORS, &first, ITEM / kShares, ITEM_ROWS, ITEM_TILES * TILE_COLUMNS);
#endif
  const index_t batch = first.batch;
  if (batch * ROWS * COLUMNS >= LIVE_PIXELS) return;

  NO_UNROLL
  for (index_t y = first.row; y < LESSER(first.row + ITEM_ROWS, ROWS); ++y) {
    NO_UNROLL
    for (index_t t = 0; t < ITEM_TILES; ++t) {
      const index_t x = first.column + t * TILE_COLUMNS;
      if (x >= COLUMNS) break;
      NO_UNROLL
      for (index_t v = 0; v < ITEM_VECTORS; ++v) {
        const index_t group = first_vector + v;
        VECTOR sums[TILE_COLUMNS];
        UNROLL
        for (int p = 0; p < TILE_COLUMNS; ++p) sums[p] = 0;

#if UNROLLS_ROWS
        UNROLL
#elif GROUP_SIZE > 1
        NO_UNROLL
#endif
        for (index_t tap_row = 0; tap_row < (UNROLLS_ROWS ? TAP_ROWS : OPAQUE_COUNT(TAP_ROWS));
             ++tap_row) {
          const index_t row = y * ROW_STRIDE - ROW_PAD + tap_row * ROW_DILATION;
          const bool row_inside = row >= 0 && row < INPUT_ROWS;
          if (!UNROLLS_ROWS && !row_inside) continue;
#if GROUP_SIZE > 1 && TAP_COLUMNS <= 7
          UNROLL
#endif
          for (index_t tap = 0; tap < TAP_COLUMNS; tap += kTapsAtOnce) {
            VECTOR weights[kTapsAtOnce];
            UNROLL
            for (int k = 0; k < kTapsAtOnce; ++k) {
              weights[k] = NAME(load_weight)(TENSORS, group, 0, 0, 0, tap_row, tap + k);
              if (IS_WHOLE && UNROLLS_ROWS) weights[k] *= (SCALAR)row_inside;
            }
            UNROLL
            for (int i = 0; i < kLoads; ++i) {
              const index_t reach = i * kLoadStride + tap * COLUMN_DILATION;
              const index_t column = x * COLUMN_STRIDE - COLUMN_PAD + reach;
              // The first half of each test is known when compiling.
              const bool column_inside =
                  (reach >= COLUMN_PAD || column >= 0) &&
                  ((HAS_FIXED_COLUMNS && kLastLeft + reach < INPUT_COLUMNS) ||
                   column < INPUT_COLUMNS);
              VECTOR input = 0;
#if GROUP_SIZE > 1
              // Behind a branch each load would wait for the one before it. Whole numbers are
              // finite, so a factor of 0 pads them, which no compiler turns into a branch.
              const VECTOR nearest = NAME(load_input)(TENSORS, batch, row_inside ? row : 0,
                                                      column_inside ? column : 0, group, 0);
              input = IS_WHOLE                      ? nearest * (SCALAR)column_inside
                      : row_inside && column_inside ? nearest
                                                    : input;
#else
              if (column_inside) input = NAME(load_input)(TENSORS, batch, row, column, group, 0);
#endif
              UNROLL
              for (int k = 0; k < kTapsAtOnce; ++k) {
                const int start = i * kLoadStride - k;
                if (start >= 0 && start % COLUMN_STRIDE == 0 &&
                    start / COLUMN_STRIDE < TILE_COLUMNS) {
                  sums[start / COLUMN_STRIDE] =
                      MULTIPLY_ADD(input, weights[k], sums[start / COLUMN_STRIDE]);
                }
              }
            }
          }
        }

#ifdef FINISHES_APART
        UNROLL
        for (int p = 0; p < TILE_COLUMNS; ++p)
          sums[p] =
              NAME(epilogue)(TENSORS, batch, y, LESSER(x + p, COLUMNS - 1), group, 0, sums[p]);
#endif
        UNROLL
        for (int p = 0; p < TILE_COLUMNS; ++p) {
          if ((HAS_FIXED_COLUMNS && (kTiles - 1) * TILE_COLUMNS + p < COLUMNS) || x + p < COLUMNS) {
            VECTOR sum = 0;
            PICK(sum, sums, TILE_COLUMNS, p);
            NAME(store_output)(TENSORS, batch, y, x + p, group, 0, sum);
          }
        }
      }
    }
  }
}
