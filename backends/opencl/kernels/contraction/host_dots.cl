// add_dots_TERMS_WIDTH adds to each sum the products of the terms in a word of `inputs` and in one
// of `weights`: four of a u8 and an i8, or two of i16s. No sum saturates.
#ifdef __aarch64__
// sdot, whose inputs are i8 too. LLVM 15 assembles it only for a core that it knows, so it is
// encoded here, from a symbol for the number of each register.
INLINE int4 add_dots_4_4(int4 inputs, int4 weights, int4 sums) {
  __asm__(
      ".ifndef .Lnumber_v0\n"
      ".irp "
      "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
      ".equ .Lnumber_v\\n, \\n\n"
      ".endr\n"
      ".endif\n"
      ".inst 0x4e809400 | .Lnumber_%0 | (.Lnumber_%1 << 5) | (.Lnumber_%2 << 16)"
      : "+w"(sums)
      : "w"(inputs), "w"(weights));
  return sums;
}
#else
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
#endif
