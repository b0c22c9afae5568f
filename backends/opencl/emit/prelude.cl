// Coordinates and quantisation must round alike on every device, so a product joins a sum only
// where fma() says so.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define KERNEL(size) __kernel __attribute__((reqd_work_group_size(size, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
// A kernel's body is a function, so that several can share a launch. `member` is the item's place
// in `work_group`, and `scratch` the local memory that the generator asked for.
// In a chain it is called, and compiled once for all equal layers; elsewhere it is inlined.
#define BODY_PLACE const uint work_group, const uint member, __local void* scratch
#ifdef CHAINED
#define BODY static __attribute__((noinline)) void NAME(run)(PARAMETERS(restrict), BODY_PLACE)
#else
#define BODY INLINE void NAME(run)(PARAMETERS(), BODY_PLACE)
#endif
#define TENSOR_PARAMETERS PARAMETERS()
#define ITEM (work_group * GROUP_SIZE + member)
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
// For a reduction's loop. Intel's CPU compiler would vectorise it, which reorders a float sum, and
// in version 2026.22 gives a wrong one where the terms are negated.
#ifdef __INTEL_LLVM_COMPILER
#define IN_ORDER _Pragma("clang loop vectorize(disable)")
#else
#define IN_ORDER
#endif
// OpenCL's own prefetch() does nothing on PoCL. The 2 asks for the second-level cache.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define PREFETCH(address) (void)(address)
#endif
#if defined(__clang__) && defined(__x86_64__)
#define PAUSE() __builtin_ia32_pause()
#else
#define PAUSE() (void)0
#endif
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

// The contract templates call three generated functions, which hold whatever was fused:
//
//   INPUT_VECTOR load_input(batch, row, column, group, depth)
//   VECTOR       load_weight(group, block, channel, depth, tap_row, tap_column)
//   void         store_output(batch, row, column, group, channel, sum)
//
// The input's `depth` and every `channel` count vectors; a depthwise kernel's `group` does instead.
// The functions take care of a ragged last vector. A weight's `channel` is within its `block`, and
// may lie past the last one. All else must be in range.
//
// LIVE_PIXELS counts the leading pixels, over batch, rows and columns, that are needed.
