// The operands are the ends of their ranges, where an instruction that saturates would be wrong.
#define PASTE(a, b, c, d) a##b##c##d
#define JOINED(a, b, c, d) PASTE(a, b, c, d)
#ifdef HAS_SIGNED_DOTS
#define ALL_ONES (-1)
#else
#define ALL_ONES 255
#endif
KERNEL(1) probe(__global int* words) {
  typedef JOINED(int, WIDTH, , ) Vector;
  const int unknown = words[1];
  // As bytes: ALL_ONES twice, 1, 0 and -128, -128, 127, 5. As shorts: -1, 1 and -32640, 1407.
  const Vector sums = JOINED(add_dots_, TERMS, _, WIDTH)(
      (Vector)(0x0001ffff + unknown), (Vector)(0x057f8080 + unknown), (Vector)(1 << 25));
  words[0] = all(sums == (1 << 25) + (TERMS == 4 ? -2 * ALL_ONES * 128 + 127 : 32640 + 1407));
#if BYTE_DOTS == 2
  words[0] &= add_signed_dots_4_1(0x0001ffff + unknown, 0x057f8080 + unknown, 0) == 2 * 128 + 127;
#endif
}
