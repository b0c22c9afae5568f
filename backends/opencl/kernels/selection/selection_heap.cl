// Greedy suppression by one item. The candidates that take part go into a heap, with their scores.
// Each that comes off it is compared with the winners so far, until there are enough of those.
// Its entries are offers, as in overlap.cl.

INLINE void NAME(sink)(__global int* heap, index_t length, index_t place, int2 entry) {
  for (index_t child = 2 * place + 1; child < length; child = 2 * place + 1) {
    if (child + 1 < length) child += NAME(beats)(vload2(child + 1, heap), vload2(child, heap));
    const int2 better = vload2(child, heap);
    if (!NAME(beats)(better, entry)) break;
    vstore2(better, place, heap);
    place = child;
  }
  vstore2(entry, place, heap);
}

BODY {
  const index_t list = work_group;
  __global int* state = t0 + list * ROW;
  __global int* heap = state + SCRATCH_AT;
  index_t length = 0;
  for (index_t first = 0; first < CANDIDATES; first += BLOCK) {
    const index_t end = LESSER(first + BLOCK, CANDIDATES);
    // Most blocks hold no candidate, which a loop without branches finds out.
    int takes_part = 0;
    for (index_t i = first; i < end; ++i) {
      const float score = NAME(score)(TENSORS, list, i);
      takes_part |= score == score;
    }
    for (index_t i = first; takes_part && i < end; ++i) {
      const float score = NAME(score)(TENSORS, list, i);
      vstore2((int2)(i, as_int(score)), length, heap);
      length += score == score;
    }
  }
  for (index_t place = length / 2; place-- > 0;)
    NAME(sink)(heap, length, place, vload2(place, heap));

  const float threshold = NAME(threshold)(TENSORS, list);
  const int limit = NAME(limit)(TENSORS, list);
  const index_t entered = length;
  int rank = 0;
  while (rank < limit && length > 0) {
    const int best = heap[0];
    --length;
    NAME(sink)(heap, length, 0, vload2(length, heap));
    const NAME(Box) box = NAME(box)(TENSORS, list, best);
    const int kind = NAME(kind)(TENSORS, list, best);
    // Any better oriented box is a rival. Those are kept in the room that the heap has given up.
    if (ORIENTED) heap[2 * length] = best;
    const int rivals = ORIENTED ? entered - 1 - length : rank;
    int earlier = 0;
    for (; earlier < rivals; ++earlier) {
      const int rival = ORIENTED ? heap[2 * (entered - 1 - earlier)] : state[1 + earlier];
      if (NAME(kind)(TENSORS, list, rival) == kind &&
          NAME(overlap)(NAME(box)(TENSORS, list, rival), box) > threshold)
        break;
    }
    if (earlier == rivals) state[1 + rank++] = best;
  }
  state[0] = rank;
  for (; rank < CAPACITY; ++rank) state[1 + rank] = -1;
}
