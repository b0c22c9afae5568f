// The four bytes at each of some offsets in an image, for a CPU. They hold a pixel's channels, or
// its neighbours. The offsets mostly lie close together, as a resize's do. There are `size` bytes
// from the pointer on, and those past them are undefined.
#if defined(__clang__) && defined(__AVX2__)
INLINE bool are_within8(int8 x, int most) {
  return __builtin_ia32_movmskps256(as_float8(x | (most - x))) == 0;
}
// Each half of the lanes picks from the 16 bytes at its first offset. A pick whose top bit is set
// gives 0.
INLINE int8 pick_words(__global const uchar* bytes, int8 at, int8 picks) {
  typedef int4 __attribute__((aligned(1))) Window;
  typedef char Bytes __attribute__((vector_size(32)));
  const int8 windows =
      (int8)(*(__global const Window*)(bytes + at.s0), *(__global const Window*)(bytes + at.s4));
  return __builtin_astype(
      __builtin_ia32_pshufb256(__builtin_astype(windows, Bytes), __builtin_astype(picks, Bytes)),
      int8);
}
#else
INLINE bool are_within8(int8 x, int most) { return !any(x | (most - x)); }
#endif
INLINE bool are_within16(int16 x, int most) {
  return are_within8(as_int8(max(as_uint8(x.lo), as_uint8(x.hi))), most);
}

#if defined(__clang__) && defined(__AVX2__)
typedef int __attribute__((aligned(1))) LooseWord;
#define WORD_AT(offset) *(__global const LooseWord*)(bytes + (offset))
#else
#define WORD_AT(offset) as_int(vload4(0, bytes + (offset)))
#endif
INLINE int8 gather_words8(__global const uchar* bytes, int8 at, index_t size) {
#if defined(__clang__) && defined(__AVX2__)
  const int8 distances = at - at.s00004444;
  if (are_within8(distances, 28) && max(at.s0, at.s4) <= size - 32) {
    const int8 picks = distances * 0x01010101 + 0x73727170;
    return pick_words(bytes, at, picks) | pick_words(bytes + 16, at, picks ^ (int)0x80808080);
  }
#endif
  const int last = size - 4;
  if (__builtin_expect(are_within8(at > last, 0), 1)) {
    return (int8)(WORD_AT(at.s0), WORD_AT(at.s1), WORD_AT(at.s2), WORD_AT(at.s3), WORD_AT(at.s4),
                  WORD_AT(at.s5), WORD_AT(at.s6), WORD_AT(at.s7));
  }
  int offsets[8];
  uchar each[32];
  vstore8(at, 0, offsets);
  NARROW_LOOP
  NO_UNROLL
  for (int i = 0; i < 32; ++i) each[i] = bytes[LESSER(offsets[i / 4] + i % 4, size - 1)];
  return (int8)(as_int4(vload16(0, each)), as_int4(vload16(1, each)));
}
#undef WORD_AT

INLINE int16 gather_words16(__global const uchar* bytes, int16 at, index_t size) {
#if defined(__clang__) && defined(__AVX512F__)
  // Each lane joins two of the 32 words that start at the first offset.
  typedef int16 __attribute__((aligned(1))) Window;
  const int16 distances = at - at.s0;
  if (are_within16(distances, 123) && at.s0 <= size - 128) {
    __global const Window* windows = (__global const Window*)(bytes + at.s0);
    const int16 low = windows[0], high = windows[1], shifts = distances << 3;
    const uint16 first = as_uint16(__builtin_ia32_vpermi2vard512(low, distances >> 2, high));
    const uint16 next = as_uint16(__builtin_ia32_vpermi2vard512(low, (distances >> 2) + 1, high));
    return as_int16(first >> as_uint16(shifts) | next << 1 << as_uint16(~shifts));
  }
#endif
  return (int16)(gather_words8(bytes, at.lo, size), gather_words8(bytes, at.hi, size));
}
