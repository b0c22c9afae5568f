// Before this stand three generated functions, which hold whatever was fused into the
// contraction. The last computes its epilogue.
//
//   INPUT_VECTOR load_input(batch, row, column, group, depth)
//   VECTOR       load_weight(group, block, channel, depth, tap_row, tap_column)
//   void         store_output(batch, row, column, group, channel, sum)
//
// The input's `depth` and every `channel` count vectors; a depthwise kernel's `group` does instead.
// A weight's `channel` is within its `block`, and may lie past the last one. All else must be in
// range. LIVE_PIXELS counts the leading pixels that are needed.

// The first pixel of a part, where each image is cut into parts of `rows` by `columns`.
INLINE void NAME(first_of_part)(TENSOR_PARAMETERS, Pixel* pixel, uint part, uint rows,
                                uint columns) {
  decode_pixel(pixel, part, BATCH, CEIL_DIV(ROWS, rows), CEIL_DIV(COLUMNS, columns));
  pixel->row *= rows;
  pixel->column *= columns;
}

// Where an output pixel's window starts in the input. A pixel past the end repeats the last one.
INLINE void NAME(window_of)(TENSOR_PARAMETERS, Pixel* corner, uint pixel) {
  decode_pixel(corner, LESSER(pixel, (uint)PIXELS - 1), BATCH, ROWS, COLUMNS);
  corner->row = corner->row * ROW_STRIDE - ROW_PAD;
  corner->column = corner->column * COLUMN_STRIDE - COLUMN_PAD;
}

// The input pixel under one tap of a window. False if that lies in the padding.
INLINE bool NAME(find_tap)(TENSOR_PARAMETERS, Pixel* at, const Pixel* corner, index_t tap_row,
                           index_t tap_column) {
  at->batch = corner->batch;
  at->row = corner->row + tap_row * ROW_DILATION;
  at->column = corner->column + tap_column * COLUMN_DILATION;
  return !READS_PADDING || ((uint)at->row < INPUT_ROWS && (uint)at->column < INPUT_COLUMNS);
}

// The input there. It is OUTSIDE in the padding, and unless that term `exists`.
INLINE INPUT_VECTOR NAME(load_tap)(TENSOR_PARAMETERS, const Pixel* corner, index_t tap_row,
                                   index_t tap_column, index_t group, index_t depth, bool exists) {
  Pixel at;
  INPUT_VECTOR input = OUTSIDE;
  if (NAME(find_tap)(TENSORS, &at, corner, tap_row, tap_column) && exists)
    input = NAME(load_input)(TENSORS, at.batch, at.row, at.column, group, depth);
  return input;
}

// For a family that finishes its outputs apart from storing them: what store_pixel is to be given.
// It has no branch, so the loads of several calls overlap.
INLINE VECTOR NAME(finish_pixel)(TENSOR_PARAMETERS, uint pixel, index_t group, uint vector,
                                 VECTOR sum) {
#ifdef FINISHES_APART
  Pixel at;
  decode_pixel(&at, LESSER(pixel, (uint)PIXELS - 1), BATCH, ROWS, COLUMNS);
  return NAME(epilogue)(TENSORS, at.batch, at.row, at.column, group,
                        LESSER(vector, (uint)VECTORS - 1), sum);
#else
  return sum;
#endif
}

// Stores nothing for a pixel or a vector past the end.
INLINE void NAME(store_pixel)(TENSOR_PARAMETERS, uint pixel, index_t group, uint vector,
                              VECTOR sum) {
  if (pixel >= PIXELS || vector >= VECTORS) return;
  Pixel at;
  decode_pixel(&at, pixel, BATCH, ROWS, COLUMNS);
  NAME(store_output)(TENSORS, at.batch, at.row, at.column, group, vector, sum);
}
