// exp, erf and tanh as polynomials without a branch, for vectors of any width. The polynomials are
// minimax fits; a test holds each function to 3 units in the last place.
#ifdef HAS_SLOW_MATH
#define OVERLOAD INLINE __attribute__((overloadable))
// times_power gives p * 2^n for a whole n, and 0 where x is too small for that to be anything else.
// The power is applied in halves, so that the result may be subnormal.
#define DEFINE_POWER(Float, Int, as_floats, as_ints)                                      \
  OVERLOAD Float times_power(Float p, Float n, Float x) {                                 \
    const Int power = x < -104.0f ? (Int)0 : as_ints(n + 0x1.8p23f) - (0x4b400000 - 254); \
    return (x < -104.0f ? (Float)0 : p) * as_floats(power >> 1 << 23) *                   \
           as_floats((power - (power >> 1)) << 23);                                       \
  }
#define DEFINE_MATH(Float, Int, as_floats, as_ints)                                               \
  /* x = n ln 2 + r. */                                                                           \
  OVERLOAD Float own_exp(Float x) {                                                               \
    const Float bounded = x > 89.0f ? (Float)89 : x;                                              \
    const Float n = FMA(bounded, (Float)M_LOG2E_F, (Float)0x1.8p23f) - 0x1.8p23f;                 \
    const Float r = FMA(n, (Float)-1.42860677e-6f, FMA(n, (Float)-0.693145752f, bounded));        \
    Float p = FMA(FMA((Float)1.39503321e-3f, r, (Float)8.36882044e-3f), r, (Float)4.1666209e-2f); \
    p = FMA(FMA(FMA(p, r, (Float)0.166665196f), r, (Float)0.5f), r, (Float)1);                    \
    return times_power(FMA(p, r, (Float)1), n, x);                                                \
  }                                                                                               \
  /* For x in [-100, 0], which needs none of those cares. */                                      \
  OVERLOAD Float small_power_of_2(Float x) {                                                      \
    const Float shifted = x + (0x1.8p23f + 127), r = x - (shifted - (0x1.8p23f + 127));           \
    Float p = FMA(FMA((Float)0.00132647333f, r, (Float)0.00967151264f), r, (Float)0.0555073372f); \
    p = FMA(FMA(FMA(p, r, (Float)0.240222421f), r, (Float)0.693146978f), r, (Float)1);            \
    return p * as_floats(as_ints(shifted) << 23);                                                 \
  }                                                                                               \
  /* Below 1 an odd polynomial; above, one for the binary logarithm of 1 - erf. */                \
  OVERLOAD Float own_erf(Float x) {                                                               \
    const Float a = fabs(x) > 4.0f ? (Float)4 : fabs(x), s = a * a;                               \
    Float p =                                                                                     \
        FMA(FMA((Float)7.88911954e-5f, s, (Float)-8.02084128e-4f), s, (Float)5.18953534e-3f);     \
    p = FMA(FMA(FMA(p, s, (Float)-2.68544446e-2f), s, (Float)0.112836002f), s,                    \
            (Float)-0.376126271f);                                                                \
    Float q =                                                                                     \
        FMA(FMA((Float)-2.60390105e-05f, a, (Float)0.000569114162f), a, (Float)-0.00570397193f);  \
    q = FMA(FMA(FMA(q, a, (Float)0.035322568f), a, (Float)-0.154654006f), a,                      \
            (Float)-0.915276293f);                                                                \
    q = FMA(FMA(q, a, (Float)-1.62871312f), a, (Float)6.50488366e-05f);                           \
    return copysign(                                                                              \
        a < 1.0f ? FMA(FMA(p, s, (Float)0.12837917f), a, a) : 1.0f - small_power_of_2(q), x);     \
  }                                                                                               \
  OVERLOAD Float own_tanh(Float x) {                                                              \
    const Float a = fabs(x), s = a * a;                                                           \
    Float p =                                                                                     \
        FMA(FMA((Float)-5.76315992e-3f, s, (Float)2.06968745e-2f), s, (Float)-5.37598122e-2f);    \
    p = FMA(FMA(p, s, (Float)0.13331725f), s, (Float)-0.333332949f);                              \
    return copysign(a < 0.625f ? FMA(p * s, a, a) : 1.0f - 2.0f / (own_exp(a + a) + 1.0f), x);    \
  }
#define FOR_WIDTH(define, n) define(float##n, int##n, as_float##n, as_int##n)
#define UP_TO_8(define) \
  FOR_WIDTH(define, ) FOR_WIDTH(define, 2) FOR_WIDTH(define, 4) FOR_WIDTH(define, 8)
UP_TO_8(DEFINE_POWER)
#ifdef __AVX512F__
// One comparison, which a NaN passes, and one instruction.
OVERLOAD float16 times_power(float16 p, float16 n, float16 x) {
  const ushort is_kept =
      __builtin_ia32_cmpps512_mask(x, (float16)-104, /* not less */ 5, 0xffff, 4);
  return __builtin_ia32_scalefps512_mask(p, n, (float16)0, is_kept, 4);
}
#else
FOR_WIDTH(DEFINE_POWER, 16)
#endif
UP_TO_8(DEFINE_MATH)
FOR_WIDTH(DEFINE_MATH, 16)

#ifdef cl_khr_fp64
OVERLOAD double own_exp(double x) { return exp(x); }
OVERLOAD double own_erf(double x) { return erf(x); }
OVERLOAD double own_tanh(double x) { return tanh(x); }
#endif
#undef exp
#undef erf
#undef tanh
#define exp own_exp
#define erf own_erf
#define tanh own_tanh
#endif
