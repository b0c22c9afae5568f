// One level of a Gaussian pyramid. An item makes a strip of one row: it sums the five source rows
// into private memory, then sums across those. For u8 both sums are exact in 16 bits.

// `ratio` is just over 2^30 * from / (2 * to). Up to 2^14 pixels its product has the floor of the
// exact quotient, which saves dividing by a run-time size at each pixel.
INLINE index_t NAME(centre)(index_t position, long from, long to, long ratio) {
  if (OPENCV) return 2 * position;
  if (from == 2 * to) return 2 * position + 1;
  const long doubled = 2 * (long)position + 1;
  return to <= 1 << 14 ? doubled * ratio >> 30 : doubled * from / (2 * to);
}

BODY {
  uint item = ITEM;
  if (item >= ITEMS) return;
  const index_t first_channel = item % CEIL_DIV(CHANNELS, ITEM_CHANNELS) * ITEM_CHANNELS;
  item /= CEIL_DIV(CHANNELS, ITEM_CHANNELS);
  const index_t first = item % CEIL_DIV(COLUMNS, STRIP) * STRIP;
  item /= CEIL_DIV(COLUMNS, STRIP);
  const index_t y = item % ROWS;
  const index_t image = item / ROWS;
  const index_t channels = LESSER(ITEM_CHANNELS, CHANNELS - first_channel);
  const index_t end = LESSER(first + STRIP, COLUMNS);

  index_t rows[5];
  UNROLL
  for (int tap = 0; tap < 5; ++tap) {
    rows[tap] = NAME(source)(NAME(centre)(y, SOURCE_ROWS, ROWS, ROW_RATIO) + tap - 2, SOURCE_ROWS);
  }

  // A level is at least half as wide as its source, so centres are at most two apart.
  SUM columns[2 * STRIP + 3][ITEM_CHANNELS];
  const index_t left = NAME(centre)(first, SOURCE_COLUMNS, COLUMNS, COLUMN_RATIO) - 2;
  const index_t right = NAME(centre)(end - 1, SOURCE_COLUMNS, COLUMNS, COLUMN_RATIO) + 2;
  NARROW_LOOP
  for (index_t x = left; x <= right; ++x) {
    const index_t column = NAME(source)(x, SOURCE_COLUMNS);
    for (index_t c = 0; c < channels; ++c) {
      SUM taps[5];
      UNROLL
      for (int tap = 0; tap < 5; ++tap) {
        taps[tap] = BORDER_VALUE;
        if (!CONSTANT_BORDER || (rows[tap] >= 0 && column >= 0)) {
          const index_t pixel = (image * SOURCE_ROWS + rows[tap]) * SOURCE_COLUMNS + column;
          taps[tap] = t1[pixel * CHANNELS + first_channel + c];
        }
      }
      columns[x - left][c] = taps[0] + taps[4] + 4 * (taps[1] + taps[3]) + 6 * taps[2];
    }
  }

  NARROW_LOOP
  for (index_t x = first; x < end; ++x) {
    const index_t i = NAME(centre)(x, SOURCE_COLUMNS, COLUMNS, COLUMN_RATIO) - left;
    for (index_t c = 0; c < channels; ++c) {
      const SUM sum = columns[i - 2][c] + columns[i + 2][c] +
                      4 * (columns[i - 1][c] + columns[i + 1][c]) + 6 * columns[i][c];
      t0[((image * ROWS + y) * COLUMNS + x) * CHANNELS + first_channel + c] =
          (sum + ROUNDING) / 256;
    }
  }
}
