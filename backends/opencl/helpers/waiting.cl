// How the work-groups of one launch wait for each other. `done` counts those that have finished.
//
// A group gives up when the count has stood still for MOST_POLLS of its own polls. That takes many
// seconds, and the time in which another process has the device does not count. It then sets
// STALLED in the count, which lets every group pass.
#define MOST_POLLS (1u << 26)
#define STALLED (1u << 31)

#ifdef HAS_PTX
// It also drops what the compute unit has cached.
INLINE uint acquire(volatile __global uint* counter) {
  uint value;
  __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}
INLINE void release(volatile __global uint* counter) {
  __asm__ volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(counter) : "memory");
}
INLINE uint nanoseconds(void) {
  uint now;
  __asm__ volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
  return now;
}
#define FETCH_LINE(address) __asm__ volatile("prefetch.global.L2 [%0];" : : "l"(address))
// Hides a value's origin, so that what follows from it is not computed ahead of a loop.
#define HIDE(value) __asm__ volatile("" : "+r"(value))
#else
INLINE uint acquire(volatile __global uint* counter) { return atomic_or(counter, 0); }
INLINE void release(volatile __global uint* counter) { atomic_inc(counter); }
INLINE uint nanoseconds(void) { return 0; }
#define FETCH_LINE(address) prefetch(address, 1)
#define HIDE(value) (void)0
#endif

// Every item of the group must call it.
INLINE void await(volatile __global uint* done, uint count, uint member) {
  if (member == 0 && count > 0) {
    uint polls = 0, last = 0;
    NO_UNROLL
    for (uint seen; (seen = acquire(done)) < count; last = seen) {
      polls = seen == last ? polls + 1 : 0;
      if (polls == MOST_POLLS) atomic_or(done, STALLED);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
