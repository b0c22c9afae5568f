// The bodies of a program that has a work queue. A stage may start before the earlier ones are
// done, if it then waits where it needs them. A kernel in an ordinary launch awaits nothing.
#undef BODY_PLACE
#undef PLACE_IN_LAUNCH
#undef AWAIT_INPUTS
#define BODY_PLACE                                                                               \
  const uint work_group, const uint member, __local void *scratch, volatile __global uint *done, \
      const uint awaited
#define PLACE_IN_LAUNCH(work_group, member, scratch) work_group, member, scratch, 0, 0
#define AWAIT_INPUTS() \
  if (awaited > 0) await(done, awaited, member)

#ifdef HAS_PTX
// The items of a warp meet again before a stage returns. The assembler would otherwise give
// branches a return each, and let one overwrite a register that the whole warp shares and another
// still needs.
#undef BODY
#define BODY                                                             \
  INLINE void NAME(work)(PARAMETERS(), BODY_PLACE);                      \
  LINKAGE void NAME(run)(PARAMETERS(), BODY_PLACE) {                     \
    uint lanes;                                                          \
    if (IS_CALLED) __asm__ volatile("activemask.b32 %0;" : "=r"(lanes)); \
    NAME(work)(TENSORS, work_group, member, scratch, done, awaited);     \
    if (IS_CALLED) __asm__ volatile("bar.warp.sync %0;" : : "r"(lanes)); \
  }                                                                      \
  INLINE void NAME(work)(PARAMETERS(), BODY_PLACE)
#endif
