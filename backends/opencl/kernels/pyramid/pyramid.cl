// One level of a Gaussian pyramid. An item makes a strip of one row: it sums the five source rows
// into private memory, then sums across those. For u8 both sums are exact in 16 bits.
// With HAS_VECTORS, an item has all the channels, and takes most of its strip in vectors.

// `ratio` is just over 2^30 * from / (2 * to). Up to 2^14 pixels its product has the floor of the
// exact quotient, which saves dividing by a run-time size at each pixel.
INLINE index_t NAME(centre)(index_t position, long from, long to, long ratio) {
  if (OPENCV) return 2 * position;
  if (from == 2 * to) return 2 * position + 1;
  const long doubled = 2 * (long)position + 1;
  return to <= 1 << 14 ? doubled * ratio >> 30 : doubled * from / (2 * to);
}

#define BINOMIAL(type, a, b, c, d, e) ((a) + (e) + (type)4 * ((b) + (d)) + (type)6 * (c))

#if HAS_VECTORS
// Sums the rows from column `from` on, and gives the column where that ends. The last vector
// overlaps the one before.
INLINE index_t NAME(sum_down)(SUM* sums, __global const ELEMENT* image, const index_t* rows,
                              index_t columns, index_t from, index_t to) {
  const index_t count = (to - from) * CHANNELS;
  if (count < 16) return from;
  for (index_t next = 0; next < count; next += 16) {
    const index_t i = LESSER(next, count - 16);
    SUMS taps[5];
    UNROLL
    for (int tap = 0; tap < 5; ++tap) {
      taps[tap] = BORDER_VALUE;
      if (CONSTANT_BORDER && rows[tap] < 0) continue;
      taps[tap] = TO_SUMS(
          *(__global const LOOSE_ELEMENTS*)(image + (rows[tap] * columns + from) * CHANNELS + i));
    }
    *(LOOSE_SUMS*)(sums + i) = BINOMIAL(SUM, taps[0], taps[1], taps[2], taps[3], taps[4]);
  }
  return to;
}

INLINE SUMS NAME(sum_across)(const SUM* sums) {
  SUMS taps[5];
  UNROLL
  for (int tap = 0; tap < 5; ++tap) taps[tap] = *(const LOOSE_SUMS*)(sums + tap * CHANNELS);
  return BINOMIAL(SUM, taps[0], taps[1], taps[2], taps[3], taps[4]);
}

// Makes outputs whose centres are two apart, and gives how many. Each vector has whole pixels, and
// the next one overwrites its spare lanes.
INLINE index_t NAME(halve)(__global ELEMENT* output, const SUM* sums, index_t count) {
  index_t x = 0;
  for (; x * CHANNELS + 16 <= count * CHANNELS; x += 16 / CHANNELS) {
    const SUMS low = NAME(sum_across)(sums + 2 * x * CHANNELS);
    const SUMS high = NAME(sum_across)(sums + 2 * x * CHANNELS + 16);
    *(__global LOOSE_ELEMENTS*)(output + x * CHANNELS) =
        TO_ELEMENTS(((EVEN_PIXELS(low, high)) + (SUM)ROUNDING) / (SUM)256);
  }
  return x;
}
#endif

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
  SUM columns[2 * STRIP + 3 + 32 * HAS_VECTORS][ITEM_CHANNELS];
  const index_t left = NAME(centre)(first, SOURCE_COLUMNS, COLUMNS, COLUMN_RATIO) - 2;
  const index_t right = NAME(centre)(end - 1, SOURCE_COLUMNS, COLUMNS, COLUMN_RATIO) + 2;
#if HAS_VECTORS
  const index_t inside = left < 0 ? 0 : left;
  const index_t summed =
      NAME(sum_down)(columns[inside - left], t1 + image * SOURCE_ROWS * SOURCE_COLUMNS * CHANNELS,
                     rows, SOURCE_COLUMNS, inside, LESSER(right + 1, SOURCE_COLUMNS));
#endif
  NARROW_LOOP
  for (index_t x = left; x <= right; ++x) {
#if HAS_VECTORS
    if (x == inside) x = summed;
    if (x > right) break;
#endif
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
      columns[x - left][c] = BINOMIAL(SUM, taps[0], taps[1], taps[2], taps[3], taps[4]);
    }
  }

  index_t rest = first;
#if HAS_VECTORS
  if (right - left == 2 * (end - first) + 2)
    rest += NAME(halve)(t0 + ((image * ROWS + y) * COLUMNS + first) * CHANNELS, columns[0],
                        end - first);
#endif
  NARROW_LOOP
  for (index_t x = rest; x < end; ++x) {
    const index_t i = NAME(centre)(x, SOURCE_COLUMNS, COLUMNS, COLUMN_RATIO) - left;
    for (index_t c = 0; c < channels; ++c) {
      const SUM sum = BINOMIAL(SUM, columns[i - 2][c], columns[i - 1][c], columns[i][c],
                               columns[i + 1][c], columns[i + 2][c]);
      t0[((image * ROWS + y) * COLUMNS + x) * CHANNELS + first_channel + c] =
          (sum + ROUNDING) / 256;
    }
  }
}
#undef BINOMIAL
