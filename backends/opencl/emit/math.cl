// exp, erf and tanh as polynomials without a branch, for vectors of any width. The polynomials are
// minimax fits; a test holds each function to 3 units in the last place.
#ifdef HAS_SLOW_MATH
#define OVERLOAD INLINE __attribute__((overloadable))
#define DEFINE_MATH(Float, Int, as_floats, as_ints)                                                \
  /* x = n ln 2 + r. The power of two is applied in halves, so that it may be subnormal. */        \
  OVERLOAD Float own_exp(Float x) {                                                                \
    const Float bounded = x < -104.0f ? (Float)0 : x > 89.0f ? (Float)89 : x;                      \
    const Float shifted = fma(bounded, (Float)M_LOG2E_F, (Float)0x1.8p23f);                        \
    const Float n = shifted - 0x1.8p23f;                                                           \
    const Float r = fma(n, (Float)-1.42860677e-6f, fma(n, (Float)-0.693145752f, bounded));         \
    Float p = fma((Float)1.39503321e-3f, r, (Float)8.36882044e-3f);                                \
    p = fma(fma(fma(p, r, (Float)4.1666209e-2f), r, (Float)0.166665196f), r, (Float)0.5f);         \
    const Int power = as_ints(shifted) - (0x4b400000 - 254);                                       \
    const Float result = (fma(p, r * r, r) + 1.0f) * as_floats(power >> 1 << 23) *                 \
                         as_floats((power - (power >> 1)) << 23);                                  \
    return x < -104.0f ? (Float)0 : result;                                                        \
  }                                                                                                \
  /* Below 1 an odd polynomial; above, one for the logarithm of 1 - erf. */                        \
  OVERLOAD Float own_erf(Float x) {                                                                \
    const Float a = fabs(x) > 4.0f ? (Float)4 : fabs(x), s = a * a;                                \
    Float p = fma(fma((Float)7.88911954e-5f, s, (Float)-8.02084128e-4f), s, (Float)5.18953534e-3f); \
    p = fma(fma(fma(p, s, (Float)-2.68544446e-2f), s, (Float)0.112836002f), s, (Float)-0.376126271f); \
    Float q = fma(fma((Float)-1.80488667e-5f, a, (Float)3.94479877e-4f), a, (Float)-3.95369206e-3f); \
    q = fma(fma(fma(q, a, (Float)2.44837384e-2f), a, (Float)-0.107197988f), a, (Float)-0.634421182f); \
    q = fma(fma(q, a, (Float)-1.12893791f), a, (Float)4.50884177e-5f);                             \
    return copysign(a < 1.0f ? fma(fma(p, s, (Float)0.12837917f), a, a) : 1.0f - own_exp(q), x);   \
  }                                                                                                \
  OVERLOAD Float own_tanh(Float x) {                                                               \
    const Float a = fabs(x), s = a * a;                                                            \
    Float p = fma(fma((Float)-5.76315992e-3f, s, (Float)2.06968745e-2f), s, (Float)-5.37598122e-2f); \
    p = fma(fma(p, s, (Float)0.13331725f), s, (Float)-0.333332949f);                               \
    return copysign(a < 0.625f ? fma(p * s, a, a) : 1.0f - 2.0f / (own_exp(a + a) + 1.0f), x);     \
  }
#define DEFINE_MATH_FOR(n) DEFINE_MATH(float##n, int##n, as_float##n, as_int##n)
DEFINE_MATH_FOR()
DEFINE_MATH_FOR(2)
DEFINE_MATH_FOR(4)
DEFINE_MATH_FOR(8)
DEFINE_MATH_FOR(16)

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
