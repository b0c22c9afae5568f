// Suppression of oriented boxes by a work-group. Any better candidate removes one, whether it has
// won or not, so there are no rounds: each candidate is tried by itself, and a winner's rank is the
// count of the winners that beat it.

INLINE int2 NAME(offer)(TENSOR_PARAMETERS, index_t list, int i) {
  return (int2)(i, as_int(NAME(score)(TENSORS, list, i)));
}

BODY {
  const index_t list = work_group;
  __global int* state = t0 + list * ROW;
  volatile __global int* counts = state + SCRATCH_AT;  // Of the two lists that follow.
  volatile __global int* entrants = counts + 2;
  volatile __global int* winners = entrants + CANDIDATES;
  if (member == 0) {
    counts[0] = 0;
    counts[1] = 0;
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (int i = member; i < CANDIDATES; i += GROUP_SIZE) {
    const float score = NAME(score)(TENSORS, list, i);
    if (score == score) entrants[atomic_inc(counts)] = i;
  }
  barrier(CLK_GLOBAL_MEM_FENCE);

  const int entered = counts[0];
  const float threshold = NAME(threshold)(TENSORS, list);
  for (int place = member; place < entered; place += GROUP_SIZE) {
    const int2 own = NAME(offer)(TENSORS, list, entrants[place]);
    const NAME(Box) box = NAME(box)(TENSORS, list, own.x);
    const int kind = NAME(kind)(TENSORS, list, own.x);
    int other = 0;
    for (; other < entered; ++other) {
      const int rival = entrants[other];
      if (NAME(kind)(TENSORS, list, rival) == kind &&
          NAME(beats)(NAME(offer)(TENSORS, list, rival), own) &&
          NAME(overlap)(NAME(box)(TENSORS, list, rival), box) > threshold)
        break;
    }
    if (other == entered) winners[atomic_inc(counts + 1)] = own.x;
  }
  barrier(CLK_GLOBAL_MEM_FENCE);

  const int left = counts[1];
  const int won = min(left, NAME(limit)(TENSORS, list));
  for (int place = member; place < left; place += GROUP_SIZE) {
    const int2 own = NAME(offer)(TENSORS, list, winners[place]);
    int rank = 0;
    for (int other = 0; other < left; ++other)
      rank += NAME(beats)(NAME(offer)(TENSORS, list, winners[other]), own);
    if (rank < won) state[1 + rank] = own.x;
  }
  if (member == 0) state[0] = won;
  for (int rank = won + member; rank < CAPACITY; rank += GROUP_SIZE) state[1 + rank] = -1;
}
