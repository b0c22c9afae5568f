// How two candidates compare.

#if ORIENTED
// A Gaussian: its centre, its two variances, and its covariance.
typedef float8 NAME(Box);

INLINE float NAME(determinant)(float8 a) { return fmax(a.s2 * a.s3 - a.s4 * a.s4, 0.0f); }

// From 0 to 1: 1 minus the Hellinger distance.
INLINE float NAME(overlap)(float8 a, float8 b) {
  const float x = a.s0 - b.s0;
  const float y = a.s1 - b.s1;
  const float8 sum = a + b;
  const float joint = NAME(determinant)(sum);
  const float apart = sum.s2 * y * y + sum.s3 * x * x - 2 * sum.s4 * x * y;
  // Most pairs are so far apart that the exponential would be lost in rounding: 1 - e^-20 is 1.
  if (!(joint > 0 && apart < 20 * 4 * joint)) return 0;
  const float spreads = sqrt(NAME(determinant)(a)) * sqrt(NAME(determinant)(b));
  const float bhattacharyya = exp(-apart / (4 * joint)) * 2 * sqrt(spreads / joint);
  return 1 - sqrt(fmax(1 - bhattacharyya, 0.0f));
}
#else
typedef float4 NAME(Box);

// From 0 to 1.
INLINE float NAME(overlap)(float4 a, float4 b) {
  const float height = (b.z < a.z ? b.z : a.z) - (a.x < b.x ? b.x : a.x);
  const float width = (b.w < a.w ? b.w : a.w) - (a.y < b.y ? b.y : a.y);
  if (!(height > 0 && width > 0)) return 0;
  const float first = (a.z - a.x) * (a.w - a.y);
  const float second = (b.z - b.x) * (b.w - b.y);
  const float common = height * width;
  return common / (OVER_SMALLER_AREA ? (second < first ? second : first) : first + second - common);
}
#endif

// An offer is a candidate's number, and the bits of its score.
INLINE bool NAME(beats)(int2 a, int2 b) {
  return as_float(a.y) > as_float(b.y) || (as_float(a.y) == as_float(b.y) && a.x < b.x);
}
