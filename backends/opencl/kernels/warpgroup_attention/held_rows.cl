// wgmma with its 64 rows in registers.

// Multiplies 16 depths of the `rows`, which each warp holds as multiply_fragments says, by 64
// columns in local memory. With `adds` "0" the 32 `sums` start anew. With `turned` "1" a row in
// local memory is one depth of all columns, and not one column's depths.
#define EIGHT_SUMS(sums, i)                                                                  \
  "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), "+f"(sums[i + 4]), \
      "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])
#define MULTIPLY_HELD_ROWS(sums, rows, columns, adds, turned)                                  \
  __asm__ volatile(                                                                            \
      LATER                                                                                    \
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "                                    \
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "                     \
      "{%32, %33, %34, %35}, %36, " adds ", 1, 1, " turned ";\n"                               \
      : EIGHT_SUMS(sums, 0), EIGHT_SUMS(sums, 8), EIGHT_SUMS(sums, 16), EIGHT_SUMS(sums, 24)   \
      : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "l"(columns))

// Of the 4x4 matrix whose rows four neighbouring items hold.
INLINE float4 transpose_among_four(float4 x, uint member) {
  const bool is_odd = member % 2 == 1, is_high = member % 4 >= 2;
  const float2 beside = from_lane2(is_odd ? x.even : x.odd, 1);
  x = is_odd ? (float4)(beside.x, x.y, beside.y, x.w) : (float4)(x.x, beside.x, x.z, beside.y);
  const float2 across = from_lane2(is_high ? x.lo : x.hi, 2);
  return is_high ? (float4)(across, x.hi) : (float4)(x.lo, across);
}

INLINE bool in_any_lane(bool holds) {
  uint lanes;
  __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }"
                   : "=r"(lanes)
                   : "r"((uint)holds));
  return lanes != 0;
}
// For a rare branch, which the compiler would otherwise turn into work that is always done.
#define KEEP_BRANCH() __asm__ volatile("")
