// An implicit GEMM for GPUs that are fastest without local memory. An item owns a run of pixels in
// one row by TILE_VECTORS vectors of channels, and loads its operands straight into registers.
//
// IN_HALVES, the products of one input vector are summed in half, and that part is added in f32.
// With BROADCASTS a work-group is one sub-group, whose items each load one vector of a k-tile's
// weights. The input is taken as TERMS, and the weights as FACTORS.

// Of vector `v` of the tile, at the k-tile's depth `d`. A sub-group's items must all call it.
#if BROADCASTS
INLINE FACTORS NAME(share)(FACTORS own, uint owner) {
  union {
    FACTORS vector;
    uint words[CEIL_DIV(sizeof(FACTORS), 4)];
  } shared = {own};
  UNROLL
  for (int w = 0; w < CEIL_DIV(sizeof(FACTORS), 4); ++w)
    shared.words[w] = sub_group_broadcast(shared.words[w], owner);
  return shared.vector;
}
#define WEIGHTS(d, v) NAME(share)(own_weights, (d) * TILE_VECTORS + (v))
#else
#define WEIGHTS(d, v) LOAD_WEIGHTS(d, v)
#endif
#define LOAD_WEIGHTS(d, v)                                                                    \
  LOAD_FACTORS(TENSORS, group, block, first_vector + (v), depth * INPUT_WIDTH + (d), tap_row, \
               tap_column)
// Mesa keeps a union in memory, and so it does an array that is anywhere indexed by a plain 0.
#if INPUT_WIDTH == 1
#define LANE(terms, d) terms
#elif INPUT_WIDTH == 2
#define LANE(terms, d) (d == 0 ? terms.x : terms.y)
#else
#define LANE(terms, d) (d == 0 ? terms.x : d == 1 ? terms.y : d == 2 ? terms.z : terms.w)
#endif

BODY {
  const int kBlocks = CEIL_DIV(VECTORS, GROUP_VECTORS * TILE_VECTORS);
  const int kRuns = BATCH * ROWS * CEIL_DIV(COLUMNS, TILE_PIXELS);
  const int kRunGroups = CEIL_DIV(kRuns, GROUP_RUNS);
  const index_t block = work_group % kBlocks;
  const index_t group = GROUPS == 1 ? 0 : work_group / kBlocks / kRunGroups;
  const index_t first_vector = member % GROUP_VECTORS * TILE_VECTORS;
  const uint first_run = work_group / kBlocks % kRunGroups * GROUP_RUNS;
  const uint run = first_run + member / GROUP_VECTORS;
  Pixel first;
  if (LIVE_PIXELS != INT_MAX) {
    NAME(first_of_part)(TENSORS, &first, first_run, 1, TILE_PIXELS);
    if ((first.batch * ROWS + first.row) * COLUMNS + first.column >= LIVE_PIXELS) return;
  }
  NAME(first_of_part)(TENSORS, &first, LESSER(run, (uint)kRuns - 1), 1, TILE_PIXELS);

  VECTOR sums[TILE_PIXELS * TILE_VECTORS];
  UNROLL
  for (int e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e) sums[e] = 0;

  NO_UNROLL
  for (index_t tap_row = 0; tap_row < OPAQUE_COUNT(TAP_ROWS); ++tap_row) {
    const index_t row = first.row * ROW_STRIDE - ROW_PAD + tap_row * ROW_DILATION;
    NO_UNROLL
    for (index_t tap_column = 0; tap_column < OPAQUE_COUNT(TAP_COLUMNS); ++tap_column) {
      const index_t first_column =
          first.column * COLUMN_STRIDE - COLUMN_PAD + tap_column * COLUMN_DILATION;
      NO_UNROLL
      for (index_t depth = 0; depth < OPAQUE_COUNT(INPUT_VECTORS); ++depth) {
        TERMS inputs[TILE_PIXELS];
        // Behind a branch each load would wait for the one before it.
        UNROLL
        for (int p = 0; p < TILE_PIXELS; ++p) {
          const index_t column = first_column + p * COLUMN_STRIDE;
          const bool is_inside = (!READS_PADDING && !HAS_SHORT_RUNS) ||
                                 ((uint)row < INPUT_ROWS && (uint)column < INPUT_COLUMNS);
          const TERMS nearest = LOAD_TERMS(TENSORS, first.batch, is_inside ? row : 0,
                                           is_inside ? column : 0, group, depth);
          inputs[p] = is_inside || !READS_PADDING ? nearest : (TERMS)(OUTSIDE);
        }
#if BROADCASTS
        const uint own = LESSER(get_sub_group_local_id(), (uint)INPUT_WIDTH * TILE_VECTORS - 1);
        const FACTORS own_weights = LOAD_WEIGHTS(own / TILE_VECTORS, own % TILE_VECTORS);
#endif
        UNROLL
        for (int v = 0; v < TILE_VECTORS; ++v) {
          FACTORS weights[INPUT_WIDTH];
          UNROLL
          for (int d = 0; d < INPUT_WIDTH; ++d) weights[d] = WEIGHTS(d, v);
          UNROLL
          for (int p = 0; p < TILE_PIXELS; ++p) {
            const TERMS terms = inputs[p];
            const int e = p * TILE_VECTORS + v;
#if IN_HALVES
            FACTORS part = 0;
            UNROLL
            for (int d = 0; d < INPUT_WIDTH; ++d)
              part = d == 0 ? LANE(terms, d) * weights[d]
                            : mad((FACTORS)LANE(terms, d), weights[d], part);
            sums[e] += TO_SUMS(part);
#else
            UNROLL
            for (int d = 0; d < INPUT_WIDTH; ++d)
              sums[e] = MULTIPLY_ADD((VECTOR)LANE(terms, d), weights[d], sums[e]);
#endif
          }
        }
      }
    }
  }

  if (run >= kRuns) return;
  UNROLL
  for (int e = 0; e < TILE_PIXELS * TILE_VECTORS; ++e) {
    const index_t column = first.column + e / TILE_VECTORS;
    const index_t vector = block * GROUP_VECTORS * TILE_VECTORS + first_vector + e % TILE_VECTORS;
    VECTOR sum = 0;
    PICK(sum, sums, TILE_PIXELS * TILE_VECTORS, e);
    if ((!HAS_SHORT_RUNS || column < COLUMNS) && vector < VECTORS)
      NAME(store_output)(TENSORS, first.batch, first.row, column, group, vector, sum);
  }
}
#undef LANE
#undef LOAD_WEIGHTS
#undef WEIGHTS
