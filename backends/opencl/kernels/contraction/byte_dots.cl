// add_dots_4_WIDTH adds to each sum the products of the four bytes in a word of `inputs` and in one
// of `weights`. The weights are i8, and so are the inputs under HAS_SIGNED_DOTS; else those are u8.
// BYTE_DOTS is a ByteDots, of driver/target.h.
#if BYTE_DOTS == 3 && !defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
// Clang declares it only from OpenCL C 2.0 on.
int __attribute__((overloadable, const)) dot_acc_sat_4x8packed_us_int(uint, uint, int);
int __attribute__((overloadable, const)) dot_acc_sat_4x8packed_ss_int(uint, uint, int);
#elif BYTE_DOTS == 4
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#elif BYTE_DOTS == 5
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

INLINE int add_dots_4_1(int inputs, int weights, int sum) {
#if BYTE_DOTS == 2
  __asm__("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(inputs), "r"(weights));
  return sum;
#elif BYTE_DOTS == 3 && defined(HAS_SIGNED_DOTS)
  return dot_acc_sat_4x8packed_ss_int(as_uint(inputs), as_uint(weights), sum);
#elif BYTE_DOTS == 3
  return dot_acc_sat_4x8packed_us_int(as_uint(inputs), as_uint(weights), sum);
#elif BYTE_DOTS == 4
  return arm_dot_acc(as_char4(inputs), as_char4(weights), sum);
#elif BYTE_DOTS == 5
  return sum + arm_dot(as_char4(inputs), as_char4(weights));
#else
#ifdef HAS_SIGNED_DOTS
  const int4 products = convert_int4(as_char4(inputs)) * convert_int4(as_char4(weights));
#else
  const int4 products = convert_int4(as_uchar4(inputs)) * convert_int4(as_char4(weights));
#endif
  return sum + products.x + products.y + products.z + products.w;
#endif
}
#define DEFINE_WIDER(name)                                                                       \
  INLINE int2 name##_2(int2 inputs, int2 weights, int2 sums) {                                   \
    return (int2)(name##_1(inputs.x, weights.x, sums.x), name##_1(inputs.y, weights.y, sums.y)); \
  }                                                                                              \
  INLINE int4 name##_4(int4 inputs, int4 weights, int4 sums) {                                   \
    return (int4)(name##_2(inputs.lo, weights.lo, sums.lo),                                      \
                  name##_2(inputs.hi, weights.hi, sums.hi));                                     \
  }
DEFINE_WIDER(add_dots_4)

#if BYTE_DOTS == 2
// Here the inputs may be of either type.
INLINE int add_signed_dots_4_1(int inputs, int weights, int sum) {
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(inputs), "r"(weights));
  return sum;
}
DEFINE_WIDER(add_signed_dots_4)
#endif
