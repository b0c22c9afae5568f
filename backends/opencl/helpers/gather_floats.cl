// Floats at offsets that mostly rise slowly, as those of a resize or a padded window along a row
// do. If two vectors from the first offset on hold them all, an x86 processor loads those and
// permutes them. There are `size` floats from the pointer on.
#define EACH_FLOAT(floats, at)                                                        \
  (float8)(floats[at.s0], floats[at.s1], floats[at.s2], floats[at.s3], floats[at.s4], \
           floats[at.s5], floats[at.s6], floats[at.s7])

INLINE float8 gather_floats8(__global const float* floats, int8 at, index_t size) {
#if defined(__clang__) && defined(__AVX2__)
  const int8 picks = at - at.s0;
  const bool is_near = __builtin_ia32_movmskps256(as_float8(picks | (15 - picks))) == 0;
  if (__builtin_expect(is_near && at.s0 <= size - 16, 1)) {
    const float8 low = __builtin_ia32_permvarsf256(vload8(0, floats + at.s0), picks);
    const float8 high = __builtin_ia32_permvarsf256(vload8(1, floats + at.s0), picks);
    return picks > 7 ? high : low;
  }
#endif
  return EACH_FLOAT(floats, at);
}

INLINE float16 gather_floats16(__global const float* floats, int16 at, index_t size) {
#if defined(__clang__) && defined(__AVX512F__)
  const int16 picks = at - at.s0;
  const int16 signs = picks | (31 - picks);
  const bool is_near = __builtin_ia32_movmskps256(as_float8(signs.lo | signs.hi)) == 0;
  if (__builtin_expect(is_near && at.s0 <= size - 32, 1)) {
    return __builtin_ia32_vpermi2varps512(vload16(0, floats + at.s0), picks,
                                          vload16(1, floats + at.s0));
  }
  // A picture that shrinks to a half or a quarter: each half of the lanes has two vectors.
  const int16 own = at - at.s0000000088888888;
  const int16 own_signs = own | (31 - own);
  if (__builtin_ia32_movmskps256(as_float8(own_signs.lo | own_signs.hi)) == 0 &&
      max(at.s0, at.s8) <= size - 32) {
    const float16 low =
        __builtin_ia32_vpermi2varps512(vload16(0, floats + at.s0), own, vload16(1, floats + at.s0));
    const float16 high =
        __builtin_ia32_vpermi2varps512(vload16(0, floats + at.s8), own, vload16(1, floats + at.s8));
    return (float16)(low.lo, high.hi);
  }
  return (float16)(EACH_FLOAT(floats, at.lo), EACH_FLOAT(floats, at.hi));
#else
  return (float16)(gather_floats8(floats, at.lo, size), gather_floats8(floats, at.hi, size));
#endif
}
