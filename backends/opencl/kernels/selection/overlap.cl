// How two candidates compare.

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

// An offer is a candidate's number, and the bits of its score.
INLINE bool NAME(beats)(int2 a, int2 b) {
  return as_float(a.y) > as_float(b.y) || (as_float(a.y) == as_float(b.y) && a.x < b.x);
}
