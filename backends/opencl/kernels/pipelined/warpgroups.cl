// Around wgmma, by which four warps multiply 64 rows in local memory by up to 256 others.
//
// A row is 64 halves or 128 bytes, in 8 vectors. Rows start at a multiple of 1024 bytes, and a
// vector's place in its row is mixed with the row's number, so that neighbouring rows use different
// banks.
#define MIXED_PLACE(row, vector) ((vector) ^ ((row) % 8))

// How the instruction is told where its rows are. Adding 2 moves on by one instruction's depths.
INLINE ulong describe_rows(__local const uint4* rows) {
  return upsample(64u | 1u << 30, ((uint)(size_t)rows & 0x3FFFF) >> 4 | 1u << 16);
}
// After an item has written to local memory, and ahead of the barrier.
INLINE void show_to_warpgroups(void) {
  __asm__ volatile(LATER "fence.proxy.async.shared::cta;\n" : : : "memory");
}
INLINE void start_products(void) {
  __asm__ volatile(LATER "wgmma.fence.sync.aligned;\n" : : : "memory");
}
INLINE void end_batch_of_products(void) {
  __asm__ volatile(LATER "wgmma.commit_group.sync.aligned;\n" : : : "memory");
}
// Until at most that many batches are left.
#define AWAIT_PRODUCTS(batches) \
  __asm__ volatile(LATER "wgmma.wait_group.sync.aligned %0;\n" : : "n"(batches) : "memory")
// Keeps the compiler from moving a use of the sum across this point.
#define PIN(constraint, sum) __asm__ volatile("" : constraint(sum) : : "memory")
