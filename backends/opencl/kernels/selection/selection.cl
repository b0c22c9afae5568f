// Greedy suppression in one work-group. Each item keeps a list of its own candidates that are still
// in play, so after the first pass the work goes by how many passed the threshold. In each round
// the items offer their best, all agree on the winner, and each strikes out what that overlaps.

INLINE float NAME(overlap)(float4 a, float4 b) {
  const float height = (b.z < a.z ? b.z : a.z) - (a.x < b.x ? b.x : a.x);
  const float width = (b.w < a.w ? b.w : a.w) - (a.y < b.y ? b.y : a.y);
  if (!(height > 0 && width > 0)) return 0;
  const float first = (a.z - a.x) * (a.w - a.y);
  const float second = (b.z - b.x) * (b.w - b.y);
  const float common = height * width;
  return common / (OVER_SMALLER_AREA ? (second < first ? second : first) : first + second - common);
}

// An offer is a candidate's number, or -1, and the bits of its score.
INLINE int2 NAME(better)(int2 a, int2 b) {
  const bool wins = as_float(b.y) > as_float(a.y) || (as_float(b.y) == as_float(a.y) && b.x < a.x);
  return b.x >= 0 && (a.x < 0 || wins) ? b : a;
}

BODY {
  enum { kFan = GROUP_SIZE < 16 ? GROUP_SIZE : 16 };
  __global int* owners = t0 + 1 + CAPACITY;
  __global int* lists = owners + CANDIDATES;
  volatile __global int* offers = lists + CANDIDATES;
  volatile __global int* finalists = offers + 2 * GROUP_SIZE;

  int length = 0;
  int2 best = (int2)(-1, 0);
  for (int i = member; i < CANDIDATES; i += GROUP_SIZE) {
    owners[i] = -1;
    const float score = NAME(score)(TENSORS, i);
    if (score > SCORE_THRESHOLD) {
      lists[member + GROUP_SIZE * length++] = i;
      best = NAME(better)(best, (int2)(i, as_int(score)));
    }
  }
  int rank = 0;
  for (; rank < CAPACITY; ++rank) {
#if GROUP_SIZE > 1
    offers[2 * member] = best.x;
    offers[2 * member + 1] = best.y;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (member < kFan) {
      for (int other = member; other < GROUP_SIZE; other += kFan) {
        best = NAME(better)(best, (int2)(offers[2 * other], offers[2 * other + 1]));
      }
      finalists[2 * member] = best.x;
      finalists[2 * member + 1] = best.y;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (int other = 0; other < kFan; ++other) {
      best = NAME(better)(best, (int2)(finalists[2 * other], finalists[2 * other + 1]));
    }
#endif
    const int winner = best.x;
    if (winner < 0) break;
    if (member == 0) t0[1 + rank] = winner;
    const float4 box = NAME(box)(TENSORS, winner);
    const int before = length;
    length = 0;
    best = (int2)(-1, 0);
    for (int place = 0; place < before; ++place) {
      const int i = lists[member + GROUP_SIZE * place];
      if (i == winner || NAME(overlap)(box, NAME(box)(TENSORS, i)) > OVERLAP_THRESHOLD) {
        owners[i] = rank;
      } else {
        lists[member + GROUP_SIZE * length++] = i;
        best = NAME(better)(best, (int2)(i, as_int(NAME(score)(TENSORS, i))));
      }
    }
  }
  if (member != 0) return;
  t0[0] = rank;
  for (; rank < CAPACITY; ++rank) t0[1 + rank] = -1;
}
