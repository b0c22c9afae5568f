// Bytes through PTX. A vector of them is held in 32-bit words, so that it moves in one instruction.
INLINE uint pick_bytes4(uint low, uint high, uint picks) {
  uint picked;
  __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(picks));
  return picked;
}
// The lowest byte of each lane.
INLINE uint to_bytes4(int4 x) {
  return pick_bytes4(pick_bytes4(x.x, x.y, 0x40), pick_bytes4(x.z, x.w, 0x40), 0x5410);
}
INLINE uint2 to_bytes8(int8 x) { return (uint2)(to_bytes4(x.lo), to_bytes4(x.hi)); }
INLINE uint4 to_bytes16(int16 x) { return (uint4)(to_bytes8(x.lo), to_bytes8(x.hi)); }
// A pick with 8 added repeats that byte's sign.
#define WIDEN_BYTE(word, i, is_signed) \
  pick_bytes4(word, 0, (is_signed) ? 0x8880 + 0x1111 * (i) : 0x4440 + (i))
INLINE int4 from_bytes4(uint word, bool is_signed) {
  return as_int4((uint4)(WIDEN_BYTE(word, 0, is_signed), WIDEN_BYTE(word, 1, is_signed),
                         WIDEN_BYTE(word, 2, is_signed), WIDEN_BYTE(word, 3, is_signed)));
}
INLINE int8 from_bytes8(uint2 words, bool is_signed) {
  return (int8)(from_bytes4(words.x, is_signed), from_bytes4(words.y, is_signed));
}
INLINE int16 from_bytes16(uint4 words, bool is_signed) {
  return (int16)(from_bytes8(words.lo, is_signed), from_bytes8(words.hi, is_signed));
}

// Each as 2^23 more, which takes no conversion.
#define RAISE_BYTE(word, i) as_float(pick_bytes4(word, 0x4B000000, 0x7440 + (i)))
INLINE float4 raise_bytes4(uint word) {
  return (float4)(RAISE_BYTE(word, 0), RAISE_BYTE(word, 1), RAISE_BYTE(word, 2),
                  RAISE_BYTE(word, 3));
}
INLINE float8 raise_bytes8(uint2 words) {
  return (float8)(raise_bytes4(words.x), raise_bytes4(words.y));
}
INLINE float16 raise_bytes16(uint4 words) {
  return (float16)(raise_bytes8(words.lo), raise_bytes8(words.hi));
}

// To the nearest of 0 to 255. A NaN gives 0.
INLINE int round_to_byte(float x) {
  int rounded;
  __asm__("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(rounded) : "f"(x));
  return rounded;
}
INLINE int2 round_to_byte2(float2 x) { return (int2)(round_to_byte(x.lo), round_to_byte(x.hi)); }
INLINE int4 round_to_byte4(float4 x) { return (int4)(round_to_byte2(x.lo), round_to_byte2(x.hi)); }
INLINE int8 round_to_byte8(float8 x) { return (int8)(round_to_byte4(x.lo), round_to_byte4(x.hi)); }
INLINE int16 round_to_byte16(float16 x) {
  return (int16)(round_to_byte8(x.lo), round_to_byte8(x.hi));
}
// Likewise, into words.
#if PTX_GENERATION >= 75
// The assembler makes one instruction of each pair.
INLINE uint round_to_bytes2(float2 x, uint higher) {
  uint word;
  __asm__(
      "{ .reg .s32 a, b; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; cvt.pack.sat.u8.s32.b32 %0, "
      "b, a, %3; }"
      : "=r"(word)
      : "f"(x.x), "f"(x.y), "r"(higher));
  return word;
}
INLINE uint round_to_bytes4(float4 x) { return round_to_bytes2(x.lo, round_to_bytes2(x.hi, 0)); }
#else
INLINE uint round_to_bytes4(float4 x) { return to_bytes4(round_to_byte4(x)); }
#endif
INLINE uint2 round_to_bytes8(float8 x) {
  return (uint2)(round_to_bytes4(x.lo), round_to_bytes4(x.hi));
}
INLINE uint4 round_to_bytes16(float16 x) {
  return (uint4)(round_to_bytes8(x.lo), round_to_bytes8(x.hi));
}
