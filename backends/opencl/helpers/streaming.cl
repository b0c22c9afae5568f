// An ordinary store first reads its cache line, which is wasted on an output that no cache holds.
// An x86 processor can store an aligned vector without that, but then in no order.
#if defined(__clang__) && defined(__x86_64__)
#define STREAM_IF(condition, type, x, address)                 \
  if ((condition) && (size_t)(address) % sizeof(type) == 0)    \
    __builtin_nontemporal_store(x, (__global type*)(address)); \
  else                                                         \
    *(__global loose_##type*)(address) = x
#define FINISH_STREAMS() __builtin_ia32_sfence()
#else
#define STREAM_IF(condition, type, x, address) *(__global loose_##type*)(address) = x
#define FINISH_STREAMS() (void)0
#endif
