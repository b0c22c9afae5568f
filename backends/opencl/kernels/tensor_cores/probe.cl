// One warp tries the instructions that kernels use in its generation of PTX. It multiplies matrices
// of small whole numbers.
INLINE float left(int row, int depth) { return (row * 3 + depth) % 7 - 3; }
INLINE float right(int depth, int column) { return (depth * 5 + column * 2) % 9 - 4; }
#define PAIR(matrix, row, first) to_halves2((float2)(matrix(row, first), matrix(row, first + 1)))
INLINE uint byte(int row, int depth) { return (row * 37 + depth * (2 * row + 11)) & 255; }
INLINE uint word(int row, int i) {
  return byte(row, 4 * i) | byte(row, 4 * i + 1) << 8 | byte(row, 4 * i + 2) << 16 |
         byte(row, 4 * i + 3) << 24;
}
INLINE uint4 bytes(int row, int i) {
  return (uint4)(word(row, 4 * i), word(row, 4 * i + 1), word(row, 4 * i + 2),
                 word(row, 4 * i + 3));
}

KERNEL(32) probe(volatile __global uint* words) {
  const int lane = get_local_id(0), g = lane / 4, t = 2 * (lane % 4);
  const int4 rounded = from_bytes4(
      round_to_bytes4((float4)(-lane, lane + 0.25f, 300 + lane, 2 * lane + 0.5f)), false);
  bool is_right = from_lane(lane, 2) == (lane ^ 2) &&
                  all(rounded == (int4)(0, lane, 255, 2 * lane)) &&
                  all(from_halves2(to_halves2((float2)(-1, lane))) == (float2)(-1, lane));
#if PTX_GENERATION >= 75
  float sums[4] = {0, 0, 0, 0};
  multiply_fragments(
      sums, (uint2)(PAIR(left, g, t), PAIR(left, g, t + 8)),
      (uint2)(PAIR(left, g + 8, t), PAIR(left, g + 8, t + 8)),
      (uint2)(transpose_fragment(PAIR(right, g, t)), transpose_fragment(PAIR(right, g + 8, t))));
  for (int e = 0; e < 4; ++e) {
    float expected = 0;
    for (int depth = 0; depth < 16; ++depth)
      expected += left(g + e / 2 * 8, depth) * right(depth, t + e % 2);
    is_right &= sums[e] == expected;
  }
  int totals[2][4] = {};
  multiply_u8_vectors(totals[0], bytes(g, lane % 4), bytes(g + 8, lane % 4),
                      bytes(g + 16, lane % 4));
  multiply_s8_vectors(totals[1], bytes(g, lane % 4), bytes(g + 8, lane % 4),
                      bytes(g + 16, lane % 4));
  for (int e = 0; e < 4; ++e) {
    for (int depth = 0; depth < 64; ++depth) {
      const int a = byte(g + e / 2 * 8, depth), b = (char)byte(16 + t + e % 2, depth);
      totals[0][e] -= a * b;
      totals[1][e] -= (char)a * b;
    }
    is_right &= totals[0][e] == 0 && totals[1][e] == 0;
  }
#endif
#if PTX_GENERATION >= 80
  __local uint4 copied[32];
  copied[lane] = 1;
  start_copy(&copied[lane], (__global const uint4*)words + 8, lane % 2, lane % 4 < 2);
  end_batch_of_copies();
  AWAIT_COPIES(0);
  is_right &= all(copied[lane] == 0);
#endif
  if (is_right) atomic_inc(words);
}
