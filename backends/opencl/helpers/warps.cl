// The value of the item whose place in the warp differs from this one's in `flipped_bits`.
INLINE float from_lane(float x, int flipped_bits) {
  __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(flipped_bits));
  return x;
}
INLINE float2 from_lane2(float2 x, int bits) {
  return (float2)(from_lane(x.x, bits), from_lane(x.y, bits));
}
INLINE float4 from_lane4(float4 x, int bits) {
  return (float4)(from_lane2(x.lo, bits), from_lane2(x.hi, bits));
}
INLINE float8 from_lane8(float8 x, int bits) {
  return (float8)(from_lane4(x.lo, bits), from_lane4(x.hi, bits));
}
