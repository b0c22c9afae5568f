// From 65,520 on a float rounds to an infinite half. One that is infinite already has lost nothing.
#define PASSES_HALF(x) ((fabs(x) >= 65520.0f) & (fabs(x) < INFINITY))
#define IS_NOT_FINITE(x) (!(fabs(x) < INFINITY))
// Every item that sets a flag writes the same value, so none needs an atomic.
#define SET_FLAG(flags, number) ((__global int*)(flags))[number] = (number)
