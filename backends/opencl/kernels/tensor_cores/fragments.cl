// Products on tensor cores, through inline PTX.

// Adds the product of a 16x16 and a 16x8 matrix, which the 32 items of a warp hold between them.
// With lane = 4g + t, that item has rows g and g + 8 of `a` and of `sums`, column g of `b`, depths
// 2t and 2t + 1 in each `.x`, those 8 further in each `.y`, and columns 2t and 2t + 1 of `sums`.
INLINE void multiply_fragments(float* sums, uint2 a_upper, uint2 a_lower, uint2 b) {
#if PTX_GENERATION >= 80
  __asm__ volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a_upper.x), "r"(a_lower.x), "r"(a_upper.y), "r"(a_lower.y), "r"(b.x), "r"(b.y));
#else
  // The instruction takes half of the depths.
#define MULTIPLY_DEPTHS(part)                                      \
  __asm__ volatile(                                                \
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "          \
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"        \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
      : "r"(a_upper.part), "r"(a_lower.part), "r"(b.part))
  MULTIPLY_DEPTHS(x);
  MULTIPLY_DEPTHS(y);
#undef MULTIPLY_DEPTHS
#endif
}
// Likewise for a depth of 32. A sum does not care about the order of its terms, so each item takes
// 8 neighbouring depths, which is one load.
INLINE void multiply_vectors(float* sums, uint4 a_upper, uint4 a_lower, uint4 b) {
  multiply_fragments(sums, a_upper.lo, a_lower.lo, b.lo);
  multiply_fragments(sums, a_upper.hi, a_lower.hi, b.hi);
}
// Likewise for a depth of 64 bytes, where `a` is u8 or i8, and `b` is i8. A word holds four depths.
#if PTX_GENERATION >= 80
#define MULTIPLY_BYTES(type, sums, a_upper, a_lower, b)                                        \
  __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32." type                               \
                   ".s8.s32 "                                                                  \
                   "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"           \
                   : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                \
                   : "r"(a_upper.x), "r"(a_lower.x), "r"(a_upper.y), "r"(a_lower.y), "r"(b.x), \
                     "r"(b.y))
#else
// The instruction takes half of the rows, and half of the depths.
#define MULTIPLY_QUARTER(type, left, right, a, b)               \
  __asm__ volatile("mma.sync.aligned.m8n8k16.row.col.s32." type \
                   ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"    \
                   : "+r"(left), "+r"(right)                    \
                   : "r"(a), "r"(b))
#define MULTIPLY_BYTES(type, sums, a_upper, a_lower, b)     \
  MULTIPLY_QUARTER(type, sums[0], sums[1], a_upper.x, b.x); \
  MULTIPLY_QUARTER(type, sums[2], sums[3], a_lower.x, b.x); \
  MULTIPLY_QUARTER(type, sums[0], sums[1], a_upper.y, b.y); \
  MULTIPLY_QUARTER(type, sums[2], sums[3], a_lower.y, b.y)
#endif
INLINE void multiply_u8_vectors(int* sums, uint4 a_upper, uint4 a_lower, uint4 b) {
  MULTIPLY_BYTES("u8", sums, a_upper.lo, a_lower.lo, b.lo);
  MULTIPLY_BYTES("u8", sums, a_upper.hi, a_lower.hi, b.hi);
}
INLINE void multiply_s8_vectors(int* sums, uint4 a_upper, uint4 a_lower, uint4 b) {
  MULTIPLY_BYTES("s8", sums, a_upper.lo, a_lower.lo, b.lo);
  MULTIPLY_BYTES("s8", sums, a_upper.hi, a_lower.hi, b.hi);
}
// Of an 8x8 matrix of halves.
INLINE uint transpose_fragment(uint x) {
  __asm__ volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(x));
  return x;
}
// Four 16x8 products make a block of 32 channels, dealt so that an item's sums are neighbours.
#define CHANNEL_IN_BLOCK(product, column) (8 * ((column) / 2) + 2 * (product) + (column) % 2)
#define ROW_OF_BLOCK(sums, lower)                                                                 \
  sums[0][2 * (lower)], sums[0][2 * (lower) + 1], sums[1][2 * (lower)], sums[1][2 * (lower) + 1], \
      sums[2][2 * (lower)], sums[2][2 * (lower) + 1], sums[3][2 * (lower)],                       \
      sums[3][2 * (lower) + 1]
