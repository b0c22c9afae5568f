// Flash attention by wgmma. A team of four warps owns 64 queries, which stay in its registers. Keys
// and values are copied to local memory some blocks ahead. A team takes the softmax of one block
// while its tensor cores add the values of the block before. A work-group may have two teams: with
// TEAMS 2 they share the keys, and with K_SPLITS 2 they share the queries.
//
// load_query, load_key and load_value each give 8 halves, and `score` takes 8 keys. A key's
// weight is 2 to the power of its score times SCALE.
#define FEATURE_VECTORS CEIL_DIV(FEATURES, 8)
#define FEATURE_STEPS CEIL_DIV(FEATURES, 16)
// A panel is 64 features or channels of each key: the rows that warpgroups.cl describes.
#define KEY_PANELS CEIL_DIV(FEATURES, 64)
#define VALUE_PANELS CEIL_DIV(CHANNELS, 64)
#define STAGE_KEYS (64 * KEY_BLOCKS * K_SPLITS)
#define POWER(score) fast_math_power_of_2((score) * SCALE)
#define PASS_ROWS (GROUP_SIZE / 8)

// Stage i has the keys of step i, and the values of step i - 1.
typedef struct {
  uint4 keys[KEY_PANELS][STAGE_KEYS][8];
  uint4 values[VALUE_PANELS][STAGE_KEYS][8];
} NAME(Stage);

// An item's share of two queries, `lower` 0 and 1, as multiply_fragments deals it.
typedef struct {
  uint queries[CEIL_DIV(FEATURE_STEPS, 2) * 2][4];
  uint powers[4 * KEY_BLOCKS][4];
  float scores[KEY_BLOCKS][32];
  float sums[VALUE_PANELS][32];
  float shifts[2];  // Taken from each score. The largest so far is little more.
  float totals[2];
} NAME(Share);

// Element `e` of the 8 that an item has of one query, in block `b` of 32 columns.
#define OWN(panels, lower, b, e) panels[(b) / 2][(b) % 2 * 16 + (e) / 2 * 4 + 2 * (lower) + (e) % 2]

// Keys are dealt to the rows so that those 8 scores are of neighbouring keys. Zeros stand for all
// that is past an end.
#define COPY_PANELS(to, panels, vectors, load, is_stored, first_key)                          \
  UNROLL                                                                                      \
  for (int e = 0; e < (panels) * CEIL_DIV(STAGE_KEYS, PASS_ROWS); ++e) {                      \
    const int panel = e % (panels), pass = e / (panels);                                      \
    const uint row = member / 8 + pass * PASS_ROWS, vector = 8 * panel + member % 8;          \
    if ((pass + 1) * PASS_ROWS > STAGE_KEYS && row >= STAGE_KEYS) break;                      \
    const index_t key = (first_key) + row / 32 * 32 + CHANNEL_IN_BLOCK(row / 8 % 4, row % 8); \
    const bool exists = (KEYS % STAGE_KEYS == 0 || key < KEYS) && vector < (vectors);         \
    COPY_##is_stored(&to[panel][row][MIXED_PLACE(row, member % 8)], load, exists,             \
                     KEYS % STAGE_KEYS == 0 ? key : LESSER(key, KEYS - 1),                    \
                     LESSER(vector, (uint)(vectors) - 1));                                    \
  }
#define COPY_STORED(place, load, exists, key, vector)                 \
  start_copy(place, NAME(load##_address)(TENSORS, head, key, vector), \
             (exists) && NAME(load##_exists)(TENSORS, head, key, vector), false)
#define COPY_COMPUTED(place, load, exists, key, vector) \
  *(place) = (exists) ? NAME(load)(TENSORS, head, key, vector) : (uint4)0

INLINE void NAME(copy_stage)(TENSOR_PARAMETERS, __local NAME(Stage)* stages, index_t head,
                             uint step, uint member) {
  __local NAME(Stage)* stage = &stages[step % STAGES];
  const index_t first_key = step * STAGE_KEYS;
  if (first_key < KEYS) {
#if HAS_STORED_KEYS
    COPY_PANELS(stage->keys, KEY_PANELS, FEATURE_VECTORS, load_key, STORED, first_key)
#else
    COPY_PANELS(stage->keys, KEY_PANELS, FEATURE_VECTORS, load_key, COMPUTED, first_key)
#endif
  }
  if (step > 0 && first_key - STAGE_KEYS < KEYS) {
#if HAS_STORED_VALUES
    COPY_PANELS(stage->values, VALUE_PANELS, VECTORS, load_value, STORED, first_key - STAGE_KEYS)
#else
    COPY_PANELS(stage->values, VALUE_PANELS, VECTORS, load_value, COMPUTED, first_key - STAGE_KEYS)
#endif
  }
  end_batch_of_copies();
}

#define PIN_PANELS(panels, count) \
  UNROLL                          \
  for (int e = 0; e < 32 * (count); ++e) PIN("+f", panels[e / 32][e % 32])

INLINE void NAME(start_scores)(NAME(Share)* own, __local const NAME(Stage)* stage, uint first_row) {
  const ulong keys = describe_rows(stage->keys[0][first_row]);
  UNROLL
  for (int e = 0; e < FEATURE_STEPS * KEY_BLOCKS; ++e) {
    const int b = e % KEY_BLOCKS, s = e / KEY_BLOCKS;
    const ulong place = keys + (8 * (STAGE_KEYS * (s / 4) + 64 * b) + 2 * (s % 4));
    if (s == 0)
      MULTIPLY_HELD_ROWS(own->scores[b], own->queries[s], place, "0", "0");
    else
      MULTIPLY_HELD_ROWS(own->scores[b], own->queries[s], place, "1", "0");
  }
  end_batch_of_products();
}

INLINE void NAME(start_sums)(NAME(Share)* own, __local const NAME(Stage)* stage, uint first_row) {
  const ulong values = describe_rows(stage->values[0][first_row]);
  UNROLL
  for (int e = 0; e < 4 * KEY_BLOCKS * VALUE_PANELS; ++e) {
    const int panel = e % VALUE_PANELS, s = e / VALUE_PANELS;
    MULTIPLY_HELD_ROWS(own->sums[panel], own->powers[s], values + 8 * (STAGE_KEYS * panel + 16 * s),
                       "1", "1");
  }
  end_batch_of_products();
}

// Of the item's two queries in turn, so that their instructions overlap.
#define SCORE(e) OWN(own->scores, (e) % 2, (e) / 16, (e) / 2 % 8)
#define FOR_EACH_SCORE \
  UNROLL               \
  for (int e = 0; e < 32 * KEY_BLOCKS; ++e)

// `first_key` is the item's own.
INLINE void NAME(finish_scores)(TENSOR_PARAMETERS, NAME(Share)* own, index_t head,
                                index_t first_query, index_t first_key, bool is_last) {
  UNROLL
  for (int i = 0; i < 4 * KEY_BLOCKS; ++i) {
    const int e = i / 2 * 16 + i % 2;
    const index_t vector = first_key / 8 + i / 2 * 4;
    const float8 scores =
        NAME(score)(TENSORS, head, LESSER(first_query + i % 2 * 8, QUERIES - 1),
                    KEYS % STAGE_KEYS == 0 ? vector : LESSER(vector, (KEYS - 1) / 8),
                    (float8)(SCORE(e), SCORE(e + 2), SCORE(e + 4), SCORE(e + 6), SCORE(e + 8),
                             SCORE(e + 10), SCORE(e + 12), SCORE(e + 14)));
    SCORE(e) = scores.s0, SCORE(e + 2) = scores.s1, SCORE(e + 4) = scores.s2;
    SCORE(e + 6) = scores.s3, SCORE(e + 8) = scores.s4, SCORE(e + 10) = scores.s5;
    SCORE(e + 12) = scores.s6, SCORE(e + 14) = scores.s7;
  }
  if (KEYS % STAGE_KEYS != 0 && is_last) {
    KEEP_BRANCH();
    FOR_EACH_SCORE {
      if (e / 16 * 32 + e / 2 % 8 >= KEYS - first_key) SCORE(e) = -INFINITY;
    }
  }
}

// Turns scores into powers. True if the earlier sums must then be multiplied by the `shrinks`.
INLINE bool NAME(take_softmax)(NAME(Share)* own, float* shrinks) {
  float most[4], shifts[2], totals[4] = {};
  FOR_EACH_SCORE most[e % 4] = e < 4 ? SCORE(e) : fmax(most[e % 4], SCORE(e));
  float2 largest = fmax((float2)(most[0], most[1]), (float2)(most[2], most[3]));
  largest = fmax(largest, from_lane2(largest, 1));
  largest = fmax(largest, from_lane2(largest, 2));
  bool is_unusual = false;
  UNROLL
  for (int lower = 0; lower < 2; ++lower) {
    most[lower] = lower == 0 ? largest.x : largest.y;
    shifts[lower] = own->shifts[lower];
    // A half has room for powers of up to 2^8, so a shift seldom has to move. A large one, as of a
    // row that a mask hides, must cancel before it is scaled.
    is_unusual |= (most[lower] - shifts[lower]) * SCALE > 8 | fabs(shifts[lower]) * SCALE > 256;
  }
  is_unusual = in_any_lane(is_unusual);
  if (is_unusual) {
    KEEP_BRANCH();
    UNROLL
    for (int lower = 0; lower < 2; ++lower) {
      own->shifts[lower] = fmax(shifts[lower], most[lower]);
      most[lower] = own->shifts[lower] == -INFINITY ? 0 : own->shifts[lower];
      shrinks[lower] = POWER(shifts[lower] - most[lower]);
      own->totals[lower] *= shrinks[lower];
      shifts[lower] = 0;
    }
    FOR_EACH_SCORE SCORE(e) -= most[e % 2];
  }
  FOR_EACH_SCORE {
    SCORE(e) = fast_math_power_of_2(fma(SCORE(e), SCALE, -shifts[e % 2] * SCALE));
    totals[e % 4] = e < 4 ? SCORE(e) : totals[e % 4] + SCORE(e);
  }
  UNROLL
  for (int lower = 0; lower < 2; ++lower) own->totals[lower] += totals[lower] + totals[2 + lower];
  return is_unusual;
}

// The two teams of a group meet at different places.
INLINE void NAME(await_stage)(void) {
  AWAIT_COPIES(STAGES - 2);
  show_to_warpgroups();
  __asm__ volatile("bar.sync 1, %0;" : : "n"(GROUP_SIZE) : "memory");
}

// The second team awaits each stage a softmax ahead of its products. So one team multiplies while
// the other takes its softmax.
#define IS_SECOND (GROUP_SIZE > 128 && member >= 128)

INLINE void NAME(take_step)(TENSOR_PARAMETERS, NAME(Share)* own, __local NAME(Stage)* stages,
                            index_t head, index_t first_query, uint step, uint member,
                            bool has_values) {
  const uint first_row = member / 128 % K_SPLITS * 64 * KEY_BLOCKS;
  if (!IS_SECOND) NAME(await_stage)();
  start_products();
  NAME(start_scores)(own, &stages[step % STAGES], first_row);
  if (has_values) NAME(start_sums)(own, &stages[step % STAGES], first_row);
  if (IS_SECOND) {
    AWAIT_PRODUCTS(0);
    NAME(await_stage)();
  }
  NAME(copy_stage)(TENSORS, stages, head, step + STAGES - 1 + IS_SECOND, member);
  if (has_values)
    AWAIT_PRODUCTS(1);
  else
    AWAIT_PRODUCTS(0);
  PIN_PANELS(own->scores, KEY_BLOCKS);
  NAME(finish_scores)(TENSORS, own, head, first_query,
                      step * STAGE_KEYS + first_row + 8 * (member % 4),
                      (step + 1) * STAGE_KEYS > KEYS);
  float shrinks[2] = {1, 1};
  const bool shrinks_sums = NAME(take_softmax)(own, shrinks);
  PIN_PANELS(own->scores, KEY_BLOCKS);
  if (has_values) {
    AWAIT_PRODUCTS(0);
    PIN_PANELS(own->sums, VALUE_PANELS);
    if (shrinks_sums) {
      KEEP_BRANCH();
      UNROLL
      for (int e = 0; e < 32 * VALUE_PANELS; ++e) own->sums[e / 32][e % 32] *= shrinks[e / 2 % 2];
    }
  }
  PIN_PANELS(own->sums, VALUE_PANELS);
  UNROLL
  for (int e = 0; e < 16 * KEY_BLOCKS; ++e) {
    const float* pair = &own->scores[e / 16][e % 16 * 2];
    own->powers[e / 4][e % 4] = to_halves2((float2)(pair[0], pair[1]));
    PIN("+r", own->powers[e / 4][e % 4]);
  }
}

INLINE void NAME(hold_queries)(TENSOR_PARAMETERS, NAME(Share)* own, index_t head,
                               index_t first_query, uint member) {
  uint4 loaded[2 * CEIL_DIV(FEATURE_STEPS, 2)];
  UNROLL
  for (int e = 0; e < 2 * CEIL_DIV(FEATURE_STEPS, 2); ++e) {
    const uint vector = e / 2 * 4 + member % 4;
    loaded[e] = 0;
    if (vector < FEATURE_VECTORS)
      loaded[e] =
          NAME(load_query)(TENSORS, head, LESSER(first_query + 8 * (e % 2), QUERIES - 1), vector);
  }
  UNROLL
  for (int e = 0; e < 2 * CEIL_DIV(FEATURE_STEPS, 2); ++e) {
    const uint4 words = as_uint4(transpose_among_four(as_float4(loaded[e]), member));
    const int s = e / 2 * 2, lower = e % 2;
    own->queries[s][lower] = words.x, own->queries[s][2 + lower] = words.y;
    own->queries[s + 1][lower] = words.z, own->queries[s + 1][2 + lower] = words.w;
  }
  UNROLL
  for (int e = 0; e < 4 * FEATURE_STEPS; ++e) PIN("+r", own->queries[e / 4][e % 4]);
}

// The first split takes over what the second has found.
INLINE void NAME(join_splits)(NAME(Share)* own, __local void* scratch, uint member) {
  __local float(*found)[128] = scratch;
  const uint item = member % 128;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (member >= 128) {
    UNROLL
    for (int lower = 0; lower < 2; ++lower)
      found[lower][item] = own->shifts[lower], found[2 + lower][item] = own->totals[lower];
    UNROLL
    for (int e = 0; e < 32 * VALUE_PANELS; ++e) found[4 + e][item] = own->sums[e / 32][e % 32];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL
  for (int lower = 0; lower < 2; ++lower) {
    const float most = fmax(own->shifts[lower], found[lower][item]);
    const float shift = most == -INFINITY ? 0 : most;
    const float shrink = POWER(own->shifts[lower] - shift),
                weight = POWER(found[lower][item] - shift);
    own->totals[lower] = fma(found[2 + lower][item], weight, own->totals[lower] * shrink);
    UNROLL
    for (int i = 0; i < 16 * VALUE_PANELS; ++i) {
      const int e = i / 2 * 4 + 2 * lower + i % 2;
      own->sums[e / 32][e % 32] =
          fma(found[4 + e][item], weight, own->sums[e / 32][e % 32] * shrink);
    }
  }
}

BODY {
  const uint kTiles = CEIL_DIV(QUERIES, 64 * TEAMS), kSteps = CEIL_DIV(KEYS, STAGE_KEYS);
  const index_t head = work_group / kTiles;
  const index_t first_query = (work_group % kTiles * TEAMS + member / 128 / K_SPLITS) * 64 +
                              member / 32 % 4 * 16 + member % 32 / 4;
  __local NAME(Stage)* stages = scratch;
  UNROLL
  for (uint step = 0; step < STAGES - 1; ++step)
    NAME(copy_stage)(TENSORS, stages, head, step, member);
  NAME(Share) own = {.shifts = {-INFINITY, -INFINITY}};
  NAME(hold_queries)(TENSORS, &own, head, first_query, member);
  PIN_PANELS(own.scores, KEY_BLOCKS);

  if (IS_SECOND) {
    NAME(await_stage)();
    NAME(copy_stage)(TENSORS, stages, head, STAGES - 1, member);
  }
  NAME(take_step)(TENSORS, &own, stages, head, first_query, 0, member, false);
  NO_UNROLL
  for (uint step = 1; step < kSteps; ++step)
    NAME(take_step)(TENSORS, &own, stages, head, first_query, step, member, true);
  if (!IS_SECOND) NAME(await_stage)();
  start_products();
  NAME(start_sums)(&own, &stages[kSteps % STAGES], member / 128 % K_SPLITS * 64 * KEY_BLOCKS);
  AWAIT_PRODUCTS(0);
  PIN_PANELS(own.sums, VALUE_PANELS);
  if (K_SPLITS > 1) NAME(join_splits)(&own, scratch, member);

  UNROLL
  for (int lower = 0; lower < 2; ++lower) {
    float total = own.totals[lower] + from_lane(own.totals[lower], 1);
    total += from_lane(total, 2);
    const float scale = ALLOWS_NO_KEYS && total == 0 ? 0 : fast_math_reciprocal(total);
    const index_t query = first_query + 8 * lower;
    UNROLL
    for (int b = 0; b < CEIL_DIV(VECTORS, 4); ++b) {
#define SUM(e) OWN(own.sums, lower, b, e)
      VECTOR sums;
      sums.even = transpose_among_four((float4)(SUM(0), SUM(2), SUM(4), SUM(6)), member);
      sums.odd = transpose_among_four((float4)(SUM(1), SUM(3), SUM(5), SUM(7)), member);
#undef SUM
      if (member / 128 % K_SPLITS == 0 && query < QUERIES && 4 * b + member % 4 < VECTORS)
        NAME(store_output)(TENSORS, head, query, 4 * b + member % 4, sums * scale);
    }
  }
}
#undef IS_SECOND
#undef FOR_EACH_SCORE
#undef SCORE
#undef PIN_PANELS
#undef COPY_COMPUTED
#undef COPY_STORED
#undef COPY_PANELS
#undef OWN
#undef PASS_ROWS
#undef POWER
#undef STAGE_KEYS
#undef VALUE_PANELS
#undef KEY_PANELS
#undef FEATURE_STEPS
#undef FEATURE_VECTORS
