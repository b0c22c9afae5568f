// Each work-group waits for the one with the task before its own, and reads what that has written
// over values that this one may have cached.
KERNEL(32) probe(volatile __global uint* words) {
  __local uint task;
  __global uint* relay = (__global uint*)words + 96;
  const uint member = get_local_id(0);
  const uint earlier = relay[member];
  if (member == 0) task = atomic_inc(words + 32);
  barrier(CLK_LOCAL_MEM_FENCE);
  await(words + 64, task, member);
  if (relay[member] == task && earlier <= task) atomic_inc(words);
  barrier(CLK_GLOBAL_MEM_FENCE);
  relay[31 - member] = task + 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (member == 0) release(words + 64);
}
