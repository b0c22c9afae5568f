// sin, cos and tan in f32. On some drivers one large lane of a vector spoils the others, so there
// such a vector is taken in halves.
#ifdef MIXES_PERIODIC_LANES
#define DEFINE_IN_HALVES(own, plain, Float)                                   \
  static __attribute__((overloadable)) Float own(Float x) {                   \
    return all(fabs(x) < 0x1p23f) ? plain(x) : (Float)(own(x.lo), own(x.hi)); \
  }
#define DEFINE_PERIODIC(own, plain)                                            \
  static __attribute__((overloadable)) float own(float x) { return plain(x); } \
  DEFINE_IN_HALVES(own, plain, float2)                                         \
  DEFINE_IN_HALVES(own, plain, float4)                                         \
  DEFINE_IN_HALVES(own, plain, float8)                                         \
  DEFINE_IN_HALVES(own, plain, float16)
DEFINE_PERIODIC(own_tan, tan)
#if defined(HAS_SLOW_MATH) && (defined(__FMA__) || defined(__ARM_FEATURE_FMA))
DEFINE_PERIODIC(far_sin, sin)
DEFINE_PERIODIC(far_cos, cos)
// The driver's all() branches on each lane.
#if __has_builtin(__builtin_reduce_and)
#define ALL_LANES(mask) (__builtin_reduce_and(mask) != 0)
#else
#define ALL_LANES all
#endif
// sin(x + quarters * pi / 2), by Taylor's series around the nearest multiple of pi / 2. That is
// taken off in three parts, which is exact enough below 2^16. Only a larger lane needs the driver.
#define DEFINE_NEAR(Float, Int, as_ints)                                                       \
  INLINE __attribute__((overloadable)) Float near_sin(Float x, int quarters) {                 \
    const Float shifted = fma(x, (Float)M_2_PI_F, (Float)0x1.8p23f), n = shifted - 0x1.8p23f;  \
    Float r = fma(n, (Float)0x1.777a5cp-25f, fma(n, (Float)-0x1.921fb6p0f, x));                \
    r = fma(n, (Float)0x1.ee59dap-50f, r);                                                     \
    const Float s = r * r;                                                                     \
    Float odd =                                                                                \
        fma(fma((Float)(1.0f / 362880), s, (Float)(-1.0f / 5040)), s, (Float)(1.0f / 120));    \
    odd = fma(fma(odd, s, (Float)(-1.0f / 6)) * s, r, r);                                      \
    Float even =                                                                               \
        fma(fma((Float)(-1.0f / 3628800), s, (Float)(1.0f / 40320)), s, (Float)(-1.0f / 720)); \
    even = fma(fma(fma(even, s, (Float)(1.0f / 24)), s, (Float)-0.5f), s, (Float)1);           \
    const Int quadrant = as_ints(shifted) + quarters;                                          \
    const Float value = (quadrant & 1) != 0 ? even : odd;                                      \
    return (quadrant & 2) != 0 ? -value : value;                                               \
  }                                                                                            \
  INLINE __attribute__((overloadable)) Float own_sin(Float x) {                                \
    const Int is_near = fabs(x) < 0x1p16f;                                                     \
    const Float near = x == 0 ? x : near_sin(x, 0);                                            \
    return ALL_LANES(is_near) ? near : is_near ? near : far_sin(x);                            \
  }                                                                                            \
  INLINE __attribute__((overloadable)) Float own_cos(Float x) {                                \
    const Int is_near = fabs(x) < 0x1p16f;                                                     \
    const Float near = near_sin(x, 1);                                                         \
    return ALL_LANES(is_near) ? near : is_near ? near : far_cos(x);                            \
  }
DEFINE_NEAR(float2, int2, as_int2)
DEFINE_NEAR(float4, int4, as_int4)
DEFINE_NEAR(float8, int8, as_int8)
DEFINE_NEAR(float16, int16, as_int16)
#else
DEFINE_PERIODIC(own_sin, sin)
DEFINE_PERIODIC(own_cos, cos)
#endif
#else
#define own_sin sin
#define own_cos cos
#define own_tan tan
#endif
