// The conversions of halves that kernels use, as the processor's instructions, in place of the
// driver's functions. _Float16 is Clang's, and needs no cl_khr_fp16. It rounds to the nearest even.
#define DEFINE_NATIVE_ACCESS(n, space)                                                       \
  INLINE __attribute__((overloadable)) Halves##n load_native##n(space const half* address) { \
    return *(space const Halves##n*)address;                                                 \
  }                                                                                          \
  INLINE __attribute__((overloadable)) void store_native(Halves##n x, space half* address) { \
    *(space Halves##n*)address = x;                                                          \
  }
#define DEFINE_NATIVE_HALVES(n)                                              \
  typedef _Float16 __attribute__((ext_vector_type(n))) AlignedHalves##n;     \
  typedef AlignedHalves##n __attribute__((aligned(2), may_alias)) Halves##n; \
  DEFINE_NATIVE_ACCESS(n, __global)                                          \
  DEFINE_NATIVE_ACCESS(n, __private)
typedef _Float16 __attribute__((may_alias)) Halves1;
DEFINE_NATIVE_ACCESS(1, __global)
DEFINE_NATIVE_ACCESS(1, __private)
DEFINE_NATIVE_HALVES(2)
DEFINE_NATIVE_HALVES(4)
DEFINE_NATIVE_HALVES(8)
DEFINE_NATIVE_HALVES(16)

#define LOAD_NATIVE(n, offset, address) \
  __builtin_convertvector(load_native##n((address) + (offset) * n), float##n)
#define STORE_NATIVE(n, x, offset, address) \
  store_native(__builtin_convertvector(x, Halves##n), (address) + (offset) * n)

#undef vload_half
#define vload_half(offset, address) ((float)load_native1((address) + (offset)))
#undef vload_half2
#define vload_half2(offset, address) LOAD_NATIVE(2, offset, address)
#undef vload_half4
#define vload_half4(offset, address) LOAD_NATIVE(4, offset, address)
#undef vload_half8
#define vload_half8(offset, address) LOAD_NATIVE(8, offset, address)
#undef vload_half16
#define vload_half16(offset, address) LOAD_NATIVE(16, offset, address)
#undef vstore_half_rte
#define vstore_half_rte(x, offset, address) store_native((Halves1)(x), (address) + (offset))
#undef vstore_half2_rte
#define vstore_half2_rte(x, offset, address) STORE_NATIVE(2, x, offset, address)
#undef vstore_half4_rte
#define vstore_half4_rte(x, offset, address) STORE_NATIVE(4, x, offset, address)
#undef vstore_half8_rte
#define vstore_half8_rte(x, offset, address) STORE_NATIVE(8, x, offset, address)
#undef vstore_half16_rte
#define vstore_half16_rte(x, offset, address) STORE_NATIVE(16, x, offset, address)
#undef vloada_half4
#define vloada_half4 vload_half4
#undef vstorea_half4_rte
#define vstorea_half4_rte vstore_half4_rte
#undef vloada_half8
#define vloada_half8 vload_half8
#undef vstorea_half8_rte
#define vstorea_half8_rte vstore_half8_rte
