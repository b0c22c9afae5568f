// For a kernel whose results are only as exact as halves. Each function is within about 1e-6, takes
// a few instructions, and has no branch.
INLINE float fast_math_power_of_2(float x) {
  __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
INLINE float fast_math_reciprocal(float x) {
  __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
INLINE float fast_math_divide(float a, float b) {
  __asm__("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
INLINE float fast_math_exp(float x) { return fast_math_power_of_2(x * M_LOG2E_F); }
INLINE float fast_math_tanh(float x) {
  return fma(-2.0f, fast_math_reciprocal(fast_math_power_of_2(x * (2 * M_LOG2E_F)) + 1.0f), 1.0f);
}
// The polynomial is a fit to the binary logarithm of 1 - erf, and keeps falling past its range.
INLINE float fast_math_erf(float x) {
  const float a = fabs(x);
  const float p =
      fma(fma(fma(fma(-0.00296309433f, a, 0.0296729672f), a, -0.148789147f), a, -0.918436548f), a,
          -1.62790297f);
  return copysign(1.0f - fast_math_power_of_2(p * a), x);
}

#define WIDEN_FAST_MATH(wide, narrow)                                       \
  WIDEN(reciprocal, wide, narrow)                                           \
  WIDEN(exp, wide, narrow)                                                  \
  WIDEN(tanh, wide, narrow)                                                 \
  WIDEN(erf, wide, narrow)                                                  \
  INLINE float##wide fast_math_divide##wide(float##wide a, float##wide b) { \
    return (float##wide)(fast_math_divide##narrow(a.lo, b.lo),              \
                         fast_math_divide##narrow(a.hi, b.hi));             \
  }
#define WIDEN(name, wide, narrow)                                                         \
  INLINE float##wide fast_math_##name##wide(float##wide x) {                              \
    return (float##wide)(fast_math_##name##narrow(x.lo), fast_math_##name##narrow(x.hi)); \
  }
WIDEN_FAST_MATH(2, )
WIDEN_FAST_MATH(4, 2)
WIDEN_FAST_MATH(8, 4)
WIDEN_FAST_MATH(16, 8)
#undef WIDEN
