// Bytes of an image, at offsets that mostly lie close together, as a resize's do. The offsets are
// first made into a Pattern, which the taps of several rows and planes share. There are `size`
// bytes from the pointer on.
#define EACH_BYTE(bytes, at)                                                                 \
  (int8)(bytes[at.s0], bytes[at.s1], bytes[at.s2], bytes[at.s3], bytes[at.s4], bytes[at.s5], \
         bytes[at.s6], bytes[at.s7])
#if defined(__clang__) && defined(__AVX2__)
// Each half of the lanes picks from the 16 or 32 bytes that start at its first, if they are there.
typedef struct {
  int8 at, picks;
  int low, high;
  int end_of_16, end_of_32;  // Past the last byte that is then read, or INT_MAX.
} Pattern8;
INLINE Pattern8 pattern8(int8 at) {
  const int8 distances = at - at.s00004444;
  const uint last = max(at.s0, at.s4);
#define END_OF(n)                                                                               \
  min(last + n |                                                                                \
          -(uint)(__builtin_ia32_movmskps256(as_float8(distances | (n - 1 - distances))) != 0), \
      (uint)INT_MAX)
  // A pick whose top bit is set gives 0.
  const Pattern8 pattern = {at, distances | (int)0x80808000, at.s0, at.s4, END_OF(16), END_OF(32)};
  return pattern;
}
INLINE int8 pick_bytes(__global const uchar* bytes, Pattern8 pattern, int8 picks) {
  typedef int4 __attribute__((aligned(1))) Window;
  typedef char Bytes __attribute__((vector_size(32)));
  const int8 windows = (int8)(*(__global const Window*)(bytes + pattern.low),
                              *(__global const Window*)(bytes + pattern.high));
  return __builtin_astype(
      __builtin_ia32_pshufb256(__builtin_astype(windows, Bytes), __builtin_astype(picks, Bytes)),
      int8);
}
INLINE int8 gather_bytes8(__global const uchar* bytes, Pattern8 pattern, index_t size) {
  if (__builtin_expect(pattern.end_of_16 < size, 1))
    return pick_bytes(bytes, pattern, pattern.picks);
  if (pattern.end_of_32 >= size) return EACH_BYTE(bytes, pattern.at);
  return pick_bytes(bytes, pattern, pattern.picks + 0x70) |
         pick_bytes(bytes + 16, pattern, (pattern.picks + 0x70) ^ 0x80);
}
#else
typedef int8 Pattern8;
INLINE Pattern8 pattern8(int8 at) { return at; }
INLINE int8 gather_bytes8(__global const uchar* bytes, Pattern8 at, index_t size) {
  return EACH_BYTE(bytes, at);
}
#endif

typedef struct {
  Pattern8 low, high;
} Pattern16;
INLINE Pattern16 pattern16(int16 at) {
  const Pattern16 pattern = {pattern8(at.lo), pattern8(at.hi)};
  return pattern;
}
INLINE int16 gather_bytes16(__global const uchar* bytes, Pattern16 pattern, index_t size) {
  return (int16)(gather_bytes8(bytes, pattern.low, size), gather_bytes8(bytes, pattern.high, size));
}
