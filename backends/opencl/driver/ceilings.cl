// Kernels that do nothing but move bytes, or nothing but multiply and add.

__kernel void copy(__global VECTOR* restrict to, __global const VECTOR* restrict from) {
  const size_t first = get_global_id(0) * RUN;
  for (size_t i = first; i < first + RUN; ++i) to[i] = from[i];
}

__kernel void multiply_add(__global VECTOR* to, float factor) {
  VECTOR sums[ACCUMULATORS];
  _Pragma("unroll") for (int i = 0; i < ACCUMULATORS; ++i) sums[i] = i + (float)get_global_id(0);
  for (int iteration = 0; iteration < ITERATIONS; ++iteration) {
    _Pragma("unroll") for (int i = 0; i < ACCUMULATORS; ++i) sums[i] =
        FMA(sums[i], (VECTOR)factor, (VECTOR)factor);
  }
  _Pragma("unroll") for (int i = 1; i < ACCUMULATORS; ++i) sums[0] += sums[i];
  to[get_global_id(0)] = sums[0];
}
