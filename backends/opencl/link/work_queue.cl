// A GPU's persistent kernel. It runs the stages from word `first` of the table up to `end`.
// stage_format.h describes the table, and run_share() is generated.
//
// There is a work-group for each compute unit. A stage puts a task in the work queue for each of
// those that it can keep busy, and the groups take all tasks in order, from an atomic counter. A
// group waits only for earlier tasks, which running groups hold, so the launch ends however few of
// the groups run at once.
//
// The counter's high bits count the groups that have started. Once all have, each draws one more
// task, and those are consecutive. From there on a group takes every `workers`th task, and so goes
// from one to the next without waiting for the counter.
//
// The first buffer is a word that tells the host whether a wait was given up.
#define STARTED (1u << 20)
// The item that reports a task as done, which takes long. Item 0 meanwhile polls for the next
// task's inputs, if the device lets both run at once.
#ifdef HAS_PTX
#define REPORTER (GROUP_SIZE - 1)
#else
#define REPORTER 0
#endif

KERNEL(GROUP_SIZE) persistent(__global const uint* all_stages, volatile __global uint* counters, uint first,
                uint end, BUFFER_PARAMETERS) {
  START_ENTRY();
  DECLARE_SCRATCH
  __local uint table[MOST_WORDS], taken;
  __global char* __local buffers[BUFFER_COUNT];
  volatile __global uint *ended = counters + 1, *done = counters + COUNTER_WORDS;
  const uint workers = get_num_groups(0), words = end - first;
  uint member = get_local_id(0);
  for (uint i = member; i < words; i += GROUP_SIZE) table[i] = all_stages[first + i];
  if (member == 0) {
    __global char* const given[] = {BUFFERS};
    UNROLL
    for (int i = 0; i < BUFFER_COUNT; ++i) buffers[i] = given[i];
  }
  if (member == GROUP_SIZE - 1) taken = atomic_add(counters, STARTED + 1) + STARTED;
  barrier(CLK_LOCAL_MEM_FENCE);

  // The stage's place and its first task, and the tasks that this group has yet to see done.
  uint at = 0, start = 0, awaited = 0, drawn = taken;
  while (true) {
    const uint task = drawn % STARTED;
    uint tasks = 0;
    while (at < words && task >= start + (tasks = min(table[at + STAGE_GROUPS], workers))) {
      start += tasks;
      at += table[at + STAGE_LENGTH];
      if (at < words && !(table[at + STAGE_ORDER] & JOINS_PREVIOUS)) awaited = start;
    }
    if (at == words) break;
    __local const uint* stage = table + at;

    // The weights need nothing of the earlier stages, and can be on their way meanwhile.
    const uint fetched = stage[STAGE_ORDER] & FETCHES_WEIGHTS ? stage[STAGE_TENSOR_COUNT] : 0;
    NO_UNROLL
    for (uint i = 0; i < fetched; ++i) {
      const uint lines = stage[STAGE_TENSORS + TENSOR_WORDS * i + 2];
      NO_UNROLL
      for (uint line = (task - start) * GROUP_SIZE + member; line < lines;
           line += tasks * GROUP_SIZE)
        FETCH_LINE(TENSOR(char, i) + line * LINE_BYTES);
    }
    const bool awaits_itself = stage[STAGE_ORDER] & AWAITS_ITSELF;
    if (!awaits_itself) await(done, awaited, member);
    HIDE(member);
    run_share(stage, buffers, task - start, tasks, member, SCRATCH, done,
              awaits_itself ? awaited : 0);
    awaited = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (member == REPORTER) {
      release(done);
      counters[FIRST_CLOCK + first + at] = nanoseconds();
    }
    if (drawn / STARTED == workers) {
      drawn += workers;
      continue;
    }
    if (member == 0) taken = atomic_inc(counters);
    barrier(CLK_LOCAL_MEM_FENCE);
    drawn = taken;
  }

  // The last group to leave reports, and clears the counters for the next launch.
  const bool is_last = member == 0 && atomic_inc(ended) == workers - 1;
  await(done, is_last ? start : 0, member);
  if (is_last) {
    __global uint* status = (__global uint*)buffers[0];
    *status = (*done & STALLED) | (first == 0 ? 0 : *status);
    *counters = *ended = *done = 0;
  }
}
