// Coordinates and quantisation must round alike on every device, so a product joins a sum only
// where FMA says so.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#ifdef HAS_HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
// Without an instruction for it, fma() is emulated, and takes ten times as long.
#if defined(HAS_FAST_FMA) || defined(FP_FAST_FMAF) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define FMA fma
#else
#define FMA mad
#endif

#ifdef WIDE_INDICES
typedef long index_t;
#else
typedef int index_t;
#endif

// Vectors in a tensor that may be the caller's own memory, and so is aligned only for its elements.
#ifdef LOOSE_TENSORS
#define DEFINE_LOOSE(type)                                                \
  typedef type##2 __attribute__((aligned(sizeof(type)))) loose_##type##2; \
  typedef type##4 __attribute__((aligned(sizeof(type)))) loose_##type##4; \
  typedef type##8 __attribute__((aligned(sizeof(type)))) loose_##type##8; \
  typedef type##16 __attribute__((aligned(sizeof(type)))) loose_##type##16
DEFINE_LOOSE(char);
DEFINE_LOOSE(uchar);
DEFINE_LOOSE(short);
DEFINE_LOOSE(ushort);
DEFINE_LOOSE(int);
DEFINE_LOOSE(uint);
DEFINE_LOOSE(long);
DEFINE_LOOSE(ulong);
DEFINE_LOOSE(float);
#ifdef cl_khr_fp64
DEFINE_LOOSE(double);
#endif
#endif

#define KERNEL(size) __kernel __attribute__((reqd_work_group_size(size, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define CALLED static __attribute__((noinline))
// A kernel's body is a function, so that several can share a launch. `member` is the item's place
// in `work_group`, and `scratch` the local memory that the generator asked for.
// The linker says whether it IS_CALLED, and sets its LINKAGE to match. It may also redefine these
// four macros.
#define BODY LINKAGE void NAME(run)(PARAMETERS(), BODY_PLACE)
#define BODY_PLACE const uint work_group, const uint member, __local void *scratch
#define PLACE_IN_LAUNCH(work_group, member, scratch) work_group, member, scratch
// What a body does before this touches nothing that another kernel writes.
#define AWAIT_INPUTS() (void)0
#define START_ENTRY() (void)0
#define TENSOR_PARAMETERS PARAMETERS()
#define ITEM (work_group * GROUP_SIZE + member)
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
// A compiler that heeds neither cannot unroll a loop with such a count, as it does not know it.
#ifdef IGNORES_UNROLLING
#define OPAQUE_COUNT(count) ((count) > 1 ? (count) - 1 + (int)get_work_dim() : (count))
#else
#define OPAQUE_COUNT(count) (count)
#endif
// Sets `to` to element `i`, and leaves the array in registers even if the loop over `i` is not
// unrolled.
#define PICK(to, array, count, i) \
  UNROLL                          \
  for (int each = 0; each < (count); ++each) to = each == (i) ? array[each] : to
// For a reduction's loop, whose terms must be added in order.
#ifdef REORDERS_SUMS
#define IN_ORDER _Pragma("clang loop vectorize(disable)")
#else
#define IN_ORDER
#endif
// Where the items of a team add up their sums.
#ifdef CONFUSES_ITEMS
#define TEAM_MEMORY volatile __local
#else
#define TEAM_MEMORY __local
#endif
// For a loop over scalars of one or two bytes.
#ifdef SPOILS_NARROW_LOOPS
#define NARROW_LOOP _Pragma("clang loop vectorize(disable)")
#else
#define NARROW_LOOP
#endif
// OpenCL's own prefetch() may do nothing on a CPU. The 2 asks for the second-level cache.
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

typedef struct {
  index_t unused;  // Mesa keeps a struct in memory if its first member is used.
  index_t batch, row, column;
} Pixel;
// Pixels are numbered along each row, then down each image. The tests are known when compiling. The
// result is not returned, as the simulator in the tests cannot inline a function that returns a
// struct.
INLINE void decode_pixel(Pixel* pixel, uint number, uint batch, uint rows, uint columns) {
  pixel->batch = batch == 1 ? 0 : number / (rows * columns);
  pixel->row = number / columns % rows;
  pixel->column = batch * rows == 1 ? number : number % columns;
}
