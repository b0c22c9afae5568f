// Where a tap at `position` reads; -1 for the constant border.
INLINE index_t NAME(source)(index_t position, index_t extent) {
  if (position >= 0 && position < extent) return position;
  if (CONSTANT_BORDER) return -1;
  if (!REFLECTS || extent == 1) return position < 0 ? 0 : extent - 1;
  const index_t period = 2 * (extent - 1);
  const index_t folded = (position < 0 ? -position : position) % period;
  return LESSER(folded, period - folded);
}
