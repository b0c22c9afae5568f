// Mostly few candidates pass the threshold. Up to SHORT_LIST of them are sorted in local memory,
// where a winner then costs one barrier.
#if SHORT_LIST > 0
typedef struct {
  float4 boxes[SHORT_LIST];
  int kinds[SHORT_LIST];
  int numbers[SHORT_LIST];  // -1 once it is struck out.
  int2 offers[SHORT_LIST];  // Unsorted: a number, and the bits of its score.
  int count;
} NAME(ShortList);

// Gives how many there are. If they are too many, the list is of no use.
INLINE int NAME(gather)(TENSOR_PARAMETERS, __local NAME(ShortList)* few, index_t list, uint member,
                        __global int* owners) {
  enum { kAtOnce = 8 };
  if (member == 0) few->count = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int first = member; first < CANDIDATES; first += kAtOnce * GROUP_SIZE) {
    float scores[kAtOnce];
    UNROLL
    for (int e = 0; e < kAtOnce; ++e)
      scores[e] = NAME(score)(TENSORS, list, min(first + e * GROUP_SIZE, (int)CANDIDATES - 1));
    UNROLL
    for (int e = 0; e < kAtOnce; ++e) {
      const int i = first + e * GROUP_SIZE;
      if (FINDS_OWNERS && i < CANDIDATES) owners[i] = -1;
      const int place =
          i < CANDIDATES && scores[e] == scores[e] ? atomic_inc(&few->count) : SHORT_LIST;
      if (place < SHORT_LIST) few->offers[place] = (int2)(i, as_int(scores[e]));
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return few->count;
}

// Gives the count of winners.
INLINE int NAME(select_few)(TENSOR_PARAMETERS, __local NAME(ShortList)* few, int count,
                            index_t list, uint member, __global int* winners,
                            __global int* owners) {
  for (int own = member; own < count; own += GROUP_SIZE) {
    const int2 offer = few->offers[own];
    const float4 box = NAME(box)(TENSORS, list, offer.x);
    const int kind = NAME(kind)(TENSORS, list, offer.x);
    int place = 0;
    for (int other = 0; other < count; ++other) place += NAME(beats)(few->offers[other], offer);
    few->boxes[place] = box;
    few->kinds[place] = kind;
    few->numbers[place] = offer.x;
  }
  const float threshold = NAME(threshold)(TENSORS, list);
  const int limit = NAME(limit)(TENSORS, list);
  int rank = 0;
  for (int best = 0; rank < limit; ++rank, ++best) {
    barrier(CLK_LOCAL_MEM_FENCE);
    while (best < count && few->numbers[best] < 0) ++best;
    if (best == count) break;
    if (member == 0) winners[rank] = few->numbers[best];
    if (FINDS_OWNERS && member == 0) owners[few->numbers[best]] = rank;
    for (int own = best + 1 + member; own < count; own += GROUP_SIZE) {
      const int i = few->numbers[own];
      if (i < 0 || few->kinds[own] != few->kinds[best] ||
          !(NAME(overlap)(few->boxes[best], few->boxes[own]) > threshold))
        continue;
      few->numbers[own] = -1;
      if (FINDS_OWNERS) owners[i] = rank;
    }
  }
  return rank;
}
#endif
