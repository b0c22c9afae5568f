// Halves a u8 image of one channel and even width. An item makes WIDTH neighbouring pixels in each
// of BAND rows. It reads the source as pairs of pixels, sums along each row, and keeps the last
// five such sums as it goes down. Every sum is exact in 16 bits.

INLINE ushort NAME(pixel)(__global const uchar* row, index_t x) {
  const index_t column = NAME(source)(x, SOURCE_COLUMNS);
  return column < 0 ? BORDER_VALUE : row[column];
}

INLINE SUMS NAME(sum_row)(__global const uchar* image, index_t y, index_t x) {
  const index_t source_row = NAME(source)(y, SOURCE_ROWS);
  if (CONSTANT_BORDER && source_row < 0) return (SUMS)(16 * BORDER_VALUE);
  __global const uchar* row = image + source_row * SOURCE_COLUMNS;
  __global const ushort* pairs = (__global const ushort*)row + x;
  const SUMS own = LOAD(0, pairs);
  SUMS left, right;
  if (x > 0) {
    left = LOAD(0, pairs - 1);
  } else {
    left = own.SHIFTED_RIGHT;
    left.s0 = NAME(pixel)(row, -2) | NAME(pixel)(row, -1) << 8;
  }
  if (x + WIDTH < COLUMNS) {
    right = LOAD(0, pairs + 1);
  } else {
    right = own.SHIFTED_LEFT;
    right.LAST = NAME(pixel)(row, SOURCE_COLUMNS) | NAME(pixel)(row, SOURCE_COLUMNS + 1) << 8;
  }
  const SUMS low = 255, four = 4, six = 6;
  if (OPENCV)
    return (left & low) + (right & low) + four * ((left >> 8) + (own >> 8)) + six * (own & low);
  return (left >> 8) + (right >> 8) + four * ((own & low) + (right & low)) + six * (own >> 8);
}

BODY {
  uint item = ITEM;
  if (item >= ITEMS) return;
  const index_t first_strip = item % CEIL_DIV(STRIPS, ITEM_STRIPS) * ITEM_STRIPS;
  item /= CEIL_DIV(STRIPS, ITEM_STRIPS);
  const index_t first_row = item % CEIL_DIV(ROWS, BAND) * BAND;
  const index_t image = item / CEIL_DIV(ROWS, BAND);
  __global const uchar* source = t1 + image * SOURCE_ROWS * SOURCE_COLUMNS;
  // Output row y is centred on source row 2y + kOdd.
  enum { kOdd = !OPENCV && SOURCE_ROWS % 2 == 0 };
  const index_t strips = LESSER(ITEM_STRIPS, STRIPS - first_strip);
  // The last strip is shifted back to end with the row, and stores only what is its own.
#define COLUMN_OF(strip) LESSER((first_strip + (strip)) * WIDTH, (index_t)(COLUMNS - WIDTH))
  SUMS kept[ITEM_STRIPS][3];
  NO_UNROLL
  for (index_t i = 0; i < 3; ++i) {
    for (index_t s = 0; s < strips; ++s)
      kept[s][i] = NAME(sum_row)(source, 2 * first_row + kOdd - 2 + i, COLUMN_OF(s));
  }
  for (index_t y = first_row; y < LESSER(first_row + BAND, ROWS); ++y) {
    for (index_t s = 0; s < strips; ++s) {
      const index_t x = COLUMN_OF(s);
      const SUMS fourth = NAME(sum_row)(source, 2 * y + kOdd + 1, x);
      const SUMS fifth = NAME(sum_row)(source, 2 * y + kOdd + 2, x);
      const SUMS sum = kept[s][0] + fifth + (SUMS)4 * (kept[s][1] + fourth) + (SUMS)6 * kept[s][2];
      kept[s][0] = kept[s][2];
      kept[s][1] = fourth;
      kept[s][2] = fifth;
      const PIXELS pixels = TO_PIXELS((sum + (SUMS)ROUNDING) >> 8);
      __global uchar* to = t0 + (image * ROWS + y) * COLUMNS + x;
      if (COLUMNS % WIDTH == 0) {
        *(__global PIXELS*)to = pixels;
      } else if (first_strip + s < STRIPS - 1) {
        STORE(pixels, 0, to);
      } else {
        uchar each[WIDTH];
        STORE(pixels, 0, each);
        for (int i = WIDTH - COLUMNS % WIDTH; i < WIDTH; ++i) to[i] = each[i];
      }
    }
  }
#undef COLUMN_OF
}
