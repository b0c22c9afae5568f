// For a program that uses instructions which the driver's compiler does not target. It is built
// twice: driver/patch_ptx.h says how.
//
// Starts a line of PTX that only the second build sees.
#define LATER "\n//@ "
// Spares the first build the making of machine code.
#undef START_ENTRY
#define START_ENTRY() __asm__ volatile("//@draft\nexit;")
// Bounds the registers of the entry point's items, and so keeps room for more work-groups.
#define LIMIT_REGISTERS(count) __asm__ volatile("\n//@head .maxnreg " #count "\n")
// Such local memory may be larger than the device admits to.
#define LARGE_SCRATCH(bytes)                                                        \
  uint scratch_address;                                                             \
  __asm__ volatile("mov.u32 %0, 0;" LATER "{ .shared .align 1024 .b8 large[" #bytes \
                   "]; mov.u32 %0, large; }\n"                                      \
                   : "=r"(scratch_address));                                        \
  __local void* const scratch = (__local void*)(size_t)scratch_address;
