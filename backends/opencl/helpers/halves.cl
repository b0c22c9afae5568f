// Halves as pairs in 32-bit words, so that a vector of them moves in one instruction.
#ifdef HAS_PTX
INLINE uint to_halves2(float2 x) {
  uint bits;
#if PTX_GENERATION >= 80
  __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(x.x), "f"(x.y));
#else
  __asm__("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }"
          : "=r"(bits)
          : "f"(x.x), "f"(x.y));
#endif
  return bits;
}
INLINE float2 from_halves2(uint bits) {
  float low, high;
  __asm__("{ .reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
          : "=f"(low), "=f"(high)
          : "r"(bits));
  return (float2)(low, high);
}
INLINE uint2 to_halves4(float4 x) { return (uint2)(to_halves2(x.lo), to_halves2(x.hi)); }
INLINE uint4 to_halves8(float8 x) { return (uint4)(to_halves4(x.lo), to_halves4(x.hi)); }
INLINE float4 from_halves4(uint2 x) { return (float4)(from_halves2(x.x), from_halves2(x.y)); }
INLINE float8 from_halves8(uint4 x) { return (float8)(from_halves4(x.lo), from_halves4(x.hi)); }
#define LOAD_HALVES4(address) from_halves4(*(__global const uint2*)(address))
#define LOAD_HALVES8(address) from_halves8(*(__global const uint4*)(address))
#define STORE_HALVES4(x, address) *(__global uint2*)(address) = to_halves4(x)
#define STORE_HALVES8(x, address) *(__global uint4*)(address) = to_halves8(x)
#elif defined(HAS_HALVES)
#define LOAD_HALVES4(address) convert_float4(*(__global const half4*)(address))
#define LOAD_HALVES8(address) convert_float8(*(__global const half8*)(address))
#define STORE_HALVES4(x, address) *(__global half4*)(address) = convert_half4(x)
#define STORE_HALVES8(x, address) *(__global half8*)(address) = convert_half8(x)
#else
#define LOAD_HALVES4(address) vloada_half4(0, address)
#define LOAD_HALVES8(address) vloada_half8(0, address)
#define STORE_HALVES4(x, address) vstorea_half4_rte(x, 0, address)
#define STORE_HALVES8(x, address) vstorea_half8_rte(x, 0, address)
#endif

// At any address. PoCL's own functions for x86 take a vector of halves to be aligned.
#ifdef __F16C__
#define DEFINE_LOOSE_HALVES(n)                                            \
  INLINE float##n load_loose_halves##n(__global const half* address) {    \
    const ushort##n bits = vload##n(0, (__global const ushort*)address);  \
    return vload_half##n(0, (const half*)&bits);                          \
  }                                                                       \
  INLINE void store_loose_halves##n(float##n x, __global half* address) { \
    ushort##n bits;                                                       \
    vstore_half##n##_rte(x, 0, (half*)&bits);                             \
    vstore##n(bits, 0, (__global ushort*)address);                        \
  }
DEFINE_LOOSE_HALVES(2)
DEFINE_LOOSE_HALVES(4)
DEFINE_LOOSE_HALVES(8)
DEFINE_LOOSE_HALVES(16)
#define LOAD_LOOSE_HALVES(n, address) load_loose_halves##n(address)
#define STORE_LOOSE_HALVES(n, x, address) store_loose_halves##n(x, address)
#else
#define LOAD_LOOSE_HALVES(n, address) vload_half##n(0, address)
#define STORE_LOOSE_HALVES(n, x, address) vstore_half##n##_rte(x, 0, address)
#endif
