// Greedy suppression by a work-group. Each item keeps a list of its own candidates that are still
// in play, so after the first pass the work goes by how many passed the threshold. In each round
// the items offer their best, all agree on the winner, and each strikes out what that overlaps.

// Here an offer's number may be -1, for none.
INLINE int2 NAME(better)(int2 a, int2 b) {
  return b.x >= 0 && (a.x < 0 || NAME(beats)(b, a)) ? b : a;
}

// Gives the count of winners.
INLINE int NAME(select_many)(TENSOR_PARAMETERS, index_t list, uint member, __global int* state) {
  enum { kFan = GROUP_SIZE < 16 ? GROUP_SIZE : 16 };
  __global int* owners = state + 1 + CAPACITY;
  __global int* lists = state + SCRATCH_AT;
  const float threshold = NAME(threshold)(TENSORS, list);
  const int limit = NAME(limit)(TENSORS, list);
  volatile __global int* offers = lists + CANDIDATES;
  volatile __global int* finalists = offers + 2 * GROUP_SIZE;

  int length = 0;
  int2 best = (int2)(-1, 0);
  for (int i = member; i < CANDIDATES; i += GROUP_SIZE) {
    if (FINDS_OWNERS) owners[i] = -1;
    const float score = NAME(score)(TENSORS, list, i);
    if (score == score) {
      lists[member + GROUP_SIZE * length++] = i;
      best = NAME(better)(best, (int2)(i, as_int(score)));
    }
  }
  int rank = 0;
  for (; rank < limit; ++rank) {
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
    if (member == 0) state[1 + rank] = winner;
    const float4 box = NAME(box)(TENSORS, list, winner);
    const int kind = NAME(kind)(TENSORS, list, winner);
    const int before = length;
    length = 0;
    best = (int2)(-1, 0);
    for (int place = 0; place < before; ++place) {
      const int i = lists[member + GROUP_SIZE * place];
      if (i == winner || (NAME(kind)(TENSORS, list, i) == kind &&
                          NAME(overlap)(box, NAME(box)(TENSORS, list, i)) > threshold)) {
        if (FINDS_OWNERS) owners[i] = rank;
      } else {
        lists[member + GROUP_SIZE * length++] = i;
        best = NAME(better)(best, (int2)(i, as_int(NAME(score)(TENSORS, list, i))));
      }
    }
  }
  return rank;
}

BODY {
  const index_t list = work_group;
  __global int* state = t0 + list * ROW;
#if SHORT_LIST > 0
  const int count = NAME(gather)(TENSORS, scratch, list, member, state + 1 + CAPACITY);
  const int won = count <= SHORT_LIST ? NAME(select_few)(TENSORS, scratch, count, list, member,
                                                         state + 1, state + 1 + CAPACITY)
                                      : NAME(select_many)(TENSORS, list, member, state);
#else
  const int won = NAME(select_many)(TENSORS, list, member, state);
#endif
  if (member == 0) state[0] = won;
  for (int rank = won + member; rank < CAPACITY; rank += GROUP_SIZE) state[1 + rank] = -1;
}
