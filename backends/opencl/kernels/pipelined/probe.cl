// One warpgroup multiplies 64 rows by 8, at the far end of more local memory than OpenCL offers.
INLINE float element(int row, int depth) { return (row * 3 + depth * (row % 5 + 1)) % 7 - 3; }

// Takes the same memory as bytes.
#define CHECK_BYTES(name, type)                                                           \
  {                                                                                       \
    int totals[4] = {0, 0, 0, 0};                                                         \
    UNROLL                                                                                \
    for (int e = 0; e < 4; ++e) PIN("+r", totals[e]);                                     \
    start_products();                                                                     \
    __asm__ volatile(LATER "wgmma.mma_async.sync.aligned.m64n8k32.s32." name              \
                           ".s8 {%0, %1, %2, %3}, %4, %5, 1;\n"                           \
                     : "+r"(totals[0]), "+r"(totals[1]), "+r"(totals[2]), "+r"(totals[3]) \
                     : "l"(describe_rows(rows)), "l"(describe_rows(rows + 8 * 64)));      \
    end_batch_of_products();                                                              \
    AWAIT_PRODUCTS(0);                                                                    \
    UNROLL                                                                                \
    for (int e = 0; e < 4; ++e) {                                                         \
      PIN("+r", totals[e]);                                                               \
      const int row = member / 32 * 16 + member % 32 / 4 + e / 2 * 8,                     \
                other = 64 + member % 4 * 2 + e % 2;                                      \
      for (int depth = 0; depth < 32; ++depth)                                            \
        totals[e] -= BYTE(type, row, depth) * BYTE(char, other, depth);                   \
      is_right = is_right && totals[e] == 0;                                              \
    }                                                                                     \
  }
#define BYTE(type, row, depth) \
  ((__local const type*)&rows[8 * (row) + MIXED_PLACE(row, (depth) / 16)])[(depth) % 16]

KERNEL(128) probe(volatile __global uint* words) {
  START_ENTRY();
  LARGE_SCRATCH(204800)
  const int member = get_local_id(0);
  __local uint4* rows = (__local uint4*)scratch + 8 * 1520;
  for (int i = member; i < 8 * 72; i += 128) {
    float depths[8];
    for (int d = 0; d < 8; ++d) depths[d] = element(i / 8, 8 * (i % 8) + d);
    rows[i / 8 * 8 + MIXED_PLACE(i / 8, i % 8)] = to_halves8(vload8(0, depths));
  }
  show_to_warpgroups();
  barrier(CLK_LOCAL_MEM_FENCE);
  float sums[4] = {0, 0, 0, 0};
  UNROLL
  for (int e = 0; e < 4; ++e) PIN("+f", sums[e]);
  start_products();
  UNROLL
  for (int part = 0; part < 4; ++part) {
    __asm__ volatile(LATER
                     "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, "
                     "1, 1, 1, 0, 0;\n"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "l"(describe_rows(rows) + 2 * part),
                       "l"(describe_rows(rows + 8 * 64) + 2 * part));
  }
  end_batch_of_products();
  AWAIT_PRODUCTS(0);
  bool is_right = true;
  UNROLL
  for (int e = 0; e < 4; ++e) {
    PIN("+f", sums[e]);
    float expected = 0;
    for (int depth = 0; depth < 64; ++depth)
      expected += element(member / 32 * 16 + member % 32 / 4 + e / 2 * 8, depth) *
                  element(64 + member % 4 * 2 + e % 2, depth);
    is_right = is_right && sums[e] == expected;
  }
  CHECK_BYTES("u8", uchar)
  CHECK_BYTES("s8", char)
  if (is_right) atomic_inc(words);
}
