// add_dots_TERMS_WIDTH adds to each sum the products of the terms in a word of `inputs` and in one
// of `weights`: four of a u8 and an i8, or two of i16s. No sum saturates.
INLINE int8 add_dots_4_8(int8 inputs, int8 weights, int8 sums) {
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
  return sums;
}
INLINE int8 add_dots_2_8(int8 inputs, int8 weights, int8 sums) {
  return sums +
         __builtin_astype(__builtin_ia32_pmaddwd256(as_short16(inputs), as_short16(weights)), int8);
}
#ifdef __AVX512F__
INLINE int16 add_dots_4_16(int16 inputs, int16 weights, int16 sums) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
}
INLINE int16 add_dots_2_16(int16 inputs, int16 weights, int16 sums) {
  typedef short Shorts __attribute__((vector_size(64)));
  return sums + __builtin_astype(__builtin_ia32_pmaddwd512(__builtin_astype(inputs, Shorts),
                                                           __builtin_astype(weights, Shorts)),
                                 int16);
}
#else
INLINE int16 add_dots_2_16(int16 inputs, int16 weights, int16 sums) {
  return (int16)(add_dots_2_8(inputs.lo, weights.lo, sums.lo),
                 add_dots_2_8(inputs.hi, weights.hi, sums.hi));
}
#endif
