// Copies from global to local memory that run while the item goes on.
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))

// 16 bytes, or zeros unless the source `exists`. A source that `recurs` is kept in the nearest
// cache.
INLINE void start_copy(__local uint4* to, __global const uint4* from, bool exists, bool recurs) {
  const uint bytes = exists ? 16 : 0;
  if (recurs)
    __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
                     :
                     : "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(bytes)
                     : "memory");
  else
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :
                     : "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(bytes)
                     : "memory");
}
// The copies that were started since the last call form a batch.
INLINE void end_batch_of_copies(void) { __asm__ volatile("cp.async.commit_group;" : : : "memory"); }
// Until at most that many of this item's batches are left.
#define AWAIT_COPIES(batches) \
  __asm__ volatile("cp.async.wait_group %0;" : : "n"(batches) : "memory")
