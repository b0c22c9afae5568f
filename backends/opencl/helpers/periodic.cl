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
DEFINE_PERIODIC(own_sin, sin)
DEFINE_PERIODIC(own_cos, cos)
DEFINE_PERIODIC(own_tan, tan)
#else
#define own_sin sin
#define own_cos cos
#define own_tan tan
#endif
