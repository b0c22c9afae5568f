// The persistent kernel of a CPU whose driver is slow to launch. It runs the stages from word
// `first` of the table up to `end`. stage_format.h describes the table.
//
// There is a worker for each core. It takes items from its own share of a stage, so that it meets
// the same part of each tensor, and then from the others' shares. It waits only for items that a
// running worker has taken, so the launch ends however few of the workers run at once.
KERNEL(1) persistent(__global const uint* table, volatile __global int* counters, uint first, uint end,
                BUFFER_PARAMETERS) {
  __global char* const buffers[] = {BUFFERS};
  const uint workers = get_num_groups(0);
  const uint worker = get_group_id(0);
  uint stages = 0;
  for (__global const uint* stage = table + first; stage < table + end;
       stage += stage[STAGE_LENGTH]) {
    const int items = stage[STAGE_GROUPS];
    volatile __global int* done = counters + COUNTER_WORDS * (1 + stages++ * (workers + 1));
    int finished = 0;
    for (uint turn = 0; turn < workers && *done < items; ++turn) {
      const uint owner = (worker + turn) % workers;
      const int start = ((long)items * owner + workers - 1) / workers;
      const int share = ((long)items * (owner + 1) + workers - 1) / workers - start;
      volatile __global int* taken = done + COUNTER_WORDS * (1 + owner);
      // A lone item stays with the first worker while that is running, as its data is there.
      for (int wait = 0; turn > 0 && share > 0 && wait < 8 && *taken == 0; ++wait) PAUSE();
      while (*taken < share) {
        const int item = atomic_inc(taken);
        if (item >= share) break;
        run_item(stage, buffers, start + item);
        ++finished;
      }
    }
    __atomic_thread_fence(__ATOMIC_RELEASE);
    if (finished > 0) atomic_add(done, finished);
    while (*done < items) PAUSE();
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
  }
  // The last worker to leave clears the counters for the next launch.
  if (atomic_inc(counters) != workers - 1) return;
  for (uint i = 0; i < stages * (workers + 1); ++i) counters[COUNTER_WORDS * (1 + i)] = 0;
  counters[0] = 0;
}
