// Bytes from a table of 256. An x86 processor picks the words that hold them, and shifts those.
INLINE int8 look_up8(__global const uchar* table, int8 at) {
#if defined(__clang__) && defined(__AVX2__)
  int8 words = 0, wanted = -1;
  __asm__("vpgatherdd %1, (%2, %3, 4), %0"
          : "+&x"(words), "+&x"(wanted)
          : "r"(table), "x"(at >> 2));
  return words >> (at << 3) & 255;
#else
  return (int8)(table[at.s0], table[at.s1], table[at.s2], table[at.s3], table[at.s4], table[at.s5],
                table[at.s6], table[at.s7]);
#endif
}

INLINE int16 look_up16(__global const uchar* table, int16 at) {
#if defined(__clang__) && defined(__AVX512F__)
  __global const int* words = (__global const int*)table;
  const int16 low = __builtin_ia32_vpermi2vard512(vload16(0, words), at >> 2, vload16(1, words));
  const int16 high = __builtin_ia32_vpermi2vard512(vload16(2, words), at >> 2, vload16(3, words));
  return (at > 127 ? high : low) >> (at << 3) & 255;
#else
  return (int16)(look_up8(table, at.lo), look_up8(table, at.hi));
#endif
}
