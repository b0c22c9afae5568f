// Halves a u8 image of one channel. An item makes WIDTH neighbouring pixels in each of BAND rows.
// It reads the source as pairs of pixels, sums along each row, and keeps the last five such sums as
// it goes down. Every sum is exact in 16 bits.

// An output is centred on the second pixel of its pair, or else on the first.
#define IS_CENTRED_ON_SECOND(extent) (!OPENCV && (extent) % 2 == 0)

INLINE ushort NAME(pixel)(__global const uchar* row, index_t columns, index_t x) {
  const index_t column = NAME(source)(x, columns);
  return column < 0 ? BORDER_VALUE : row[column];
}

// Rows of an odd width may start at an odd address.
INLINE SUMS NAME(load_pairs)(__global const uchar* row, index_t columns, index_t x) {
  if (columns % 2 == 0) return LOAD(0, (__global const ushort*)row + x);
  return (SUMS)(AS_PAIRS(LOAD(0, row + 2 * x)), AS_PAIRS(LOAD(1, row + 2 * x)));
}

INLINE SUMS NAME(sum_row)(__global const uchar* image, index_t rows, index_t columns, index_t y,
                          index_t x) {
  const index_t source_row = NAME(source)(y, rows);
  if (CONSTANT_BORDER && source_row < 0) return (SUMS)(16 * BORDER_VALUE);
  __global const uchar* row = image + source_row * columns;
  const index_t pairs = columns / 2;
  const SUMS own = NAME(load_pairs)(row, columns, x);
  SUMS left, right;
  if (x > 0) {
    left = NAME(load_pairs)(row, columns, x - 1);
  } else {
    left = own.SHIFTED_RIGHT;
    left.s0 = NAME(pixel)(row, columns, -2) | NAME(pixel)(row, columns, -1) << 8;
  }
  if (x + WIDTH < pairs) {
    right = NAME(load_pairs)(row, columns, x + 1);
  } else {
    right = own.SHIFTED_LEFT;
    right.LAST = NAME(pixel)(row, columns, 2 * pairs) | NAME(pixel)(row, columns, 2 * pairs + 1)
                                                            << 8;
  }
  const SUMS low = 255, four = 4, six = 6;
  if (IS_CENTRED_ON_SECOND(columns))
    return (left >> 8) + (right >> 8) + four * ((own & low) + (right & low)) + six * (own >> 8);
  return (left & low) + (right & low) + four * ((left >> 8) + (own >> 8)) + six * (own & low);
}

INLINE uint NAME(binomial)(int tap) { return tap == 0 ? 6 : tap % 2 == 0 ? 1 : 4; }

// One output, from the 25 pixels around source pixel (y, x).
INLINE uchar NAME(blur)(__global const uchar* image, index_t rows, index_t columns, index_t y,
                        index_t x) {
  uint sum = ROUNDING;
  NO_UNROLL
  for (int down = -2; down <= 2; ++down) {
    const index_t row = NAME(source)(y + down, rows);
    UNROLL
    for (int across = -2; across <= 2; ++across) {
      const uint level =
          row < 0 ? BORDER_VALUE : NAME(pixel)(image + row * columns, columns, x + across);
      sum += NAME(binomial)(down) * NAME(binomial)(across) * level;
    }
  }
  return sum >> 8;
}

BODY {
  uint item = ITEM;
  if (item >= ITEMS) return;
  const index_t first_strip = item % CEIL_DIV(STRIPS, ITEM_STRIPS) * ITEM_STRIPS;
  item /= CEIL_DIV(STRIPS, ITEM_STRIPS);
  const index_t first_row = item % CEIL_DIV(ROWS, BAND) * BAND;
  const index_t end_row = LESSER(first_row + BAND, ROWS);
  const index_t image = item / CEIL_DIV(ROWS, BAND);
  __global const uchar* source = t1 + image * SOURCE_ROWS * SOURCE_COLUMNS;
  // Output row y is centred on source row 2y + odd.
  const index_t odd = IS_CENTRED_ON_SECOND(SOURCE_ROWS);
  // Vectors make the outputs that have a whole pair, if there are enough of those to fill one.
  const index_t pairs = SOURCE_COLUMNS / 2;
  const index_t vector_columns = pairs < WIDTH ? 0 : pairs;
  const index_t strips = LESSER(ITEM_STRIPS, CEIL_DIV(vector_columns, WIDTH) - first_strip);
  // The last strip is shifted back to end with the pairs, and stores only what is its own.
#define COLUMN_OF(strip) LESSER((first_strip + (strip)) * WIDTH, pairs - WIDTH)
  SUMS kept[ITEM_STRIPS][3];
  NO_UNROLL
  for (index_t i = 0; i < 3; ++i) {
    for (index_t s = 0; s < strips; ++s)
      kept[s][i] = NAME(sum_row)(source, SOURCE_ROWS, SOURCE_COLUMNS, 2 * first_row + odd - 2 + i,
                                 COLUMN_OF(s));
  }
  for (index_t y = first_row; y < end_row; ++y) {
    for (index_t s = 0; s < strips; ++s) {
      const index_t x = COLUMN_OF(s);
      const SUMS fourth = NAME(sum_row)(source, SOURCE_ROWS, SOURCE_COLUMNS, 2 * y + odd + 1, x);
      const SUMS fifth = NAME(sum_row)(source, SOURCE_ROWS, SOURCE_COLUMNS, 2 * y + odd + 2, x);
      const SUMS sum = kept[s][0] + fifth + (SUMS)4 * (kept[s][1] + fourth) + (SUMS)6 * kept[s][2];
      kept[s][0] = kept[s][2];
      kept[s][1] = fourth;
      kept[s][2] = fifth;
      const PIXELS pixels = TO_PIXELS((sum + (SUMS)ROUNDING) >> 8);
      __global uchar* to = t0 + (image * ROWS + y) * COLUMNS + x;
      if (SOURCE_COLUMNS % (2 * WIDTH) == 0 || (IS_LOOSE && first_strip + s < pairs / WIDTH)) {
        *(__global STORED_PIXELS*)to = pixels;
      } else if (first_strip + s < pairs / WIDTH) {
        STORE(pixels, 0, to);
      } else {
        uchar each[WIDTH];
        STORE(pixels, 0, each);
        for (int i = WIDTH - pairs % WIDTH; i < WIDTH; ++i) to[i] = each[i];
      }
    }
  }
  // The item at the end of the rows makes the other columns.
  if (first_strip + ITEM_STRIPS < STRIPS) return;
  for (index_t x = vector_columns; x < COLUMNS; ++x) {
    NARROW_LOOP
    for (index_t y = first_row; y < end_row; ++y) {
      t0[(image * ROWS + y) * COLUMNS + x] =
          NAME(blur)(source, SOURCE_ROWS, SOURCE_COLUMNS, 2 * y + odd,
                     2 * x + IS_CENTRED_ON_SECOND(SOURCE_COLUMNS));
    }
  }
#undef COLUMN_OF
}
#undef IS_CENTRED_ON_SECOND
