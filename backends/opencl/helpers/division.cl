// For a device whose quotients may be 2.5 units in the last place off, where a tie decides an
// integer. The remainder of such a quotient is exact in an fma, and gives its correction.
#define DEFINE_DIVISION(Float, n)                                       \
  INLINE Float correct_quotient##n(Float a, Float b, Float quotient) {  \
    const Float corrected = quotient + fma(-quotient, b, a) / b;        \
    return isfinite(corrected) && quotient != 0 ? corrected : quotient; \
  }                                                                     \
  INLINE Float divide_exactly##n(Float a, Float b) { return correct_quotient##n(a, b, a / b); }
DEFINE_DIVISION(float, )
DEFINE_DIVISION(float2, 2)
DEFINE_DIVISION(float4, 4)
DEFINE_DIVISION(float8, 8)
DEFINE_DIVISION(float16, 16)
