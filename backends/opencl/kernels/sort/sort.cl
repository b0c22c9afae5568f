// The first KEEP elements of each list, in order. A heap holds the best so far, with the last of
// them on top, so most elements of a long list cost one comparison.

INLINE bool NAME(follows)(TENSOR_PARAMETERS, index_t list, int a, int b) {
  return a > b ? !NAME(precedes)(TENSORS, list, a, b) : NAME(precedes)(TENSORS, list, b, a);
}

static void NAME(sink)(TENSOR_PARAMETERS, index_t list, index_t length, index_t place, int entry) {
  __global int* heap = t0 + list * KEEP;
  for (index_t child = 2 * place + 1; child < length; child = 2 * place + 1) {
    if (child + 1 < length) child += NAME(follows)(TENSORS, list, heap[child + 1], heap[child]);
    if (!NAME(follows)(TENSORS, list, heap[child], entry)) break;
    heap[place] = heap[child];
    place = child;
  }
  heap[place] = entry;
}

BODY {
  const index_t first = (index_t)work_group * LISTS_IN_ITEM;
  for (index_t list = first; list < LESSER(first + LISTS_IN_ITEM, LISTS); ++list) {
    __global int* heap = t0 + list * KEEP;
    for (index_t place = KEEP; place-- > 0;) NAME(sink)(TENSORS, list, KEEP, place, place);
    for (index_t i = KEEP; i < LENGTH; ++i) {
      const int last = heap[0];
      while (i < LENGTH && !NAME(precedes)(TENSORS, list, i, last)) ++i;
      if (i < LENGTH) NAME(sink)(TENSORS, list, KEEP, 0, i);
    }
    for (index_t length = KEEP - 1; length > 0; --length) {
      const int entry = heap[length];
      heap[length] = heap[0];
      NAME(sink)(TENSORS, list, length, 0, entry);
    }
  }
}
