// Ends an entry point, under a driver that gives all the loops of an item one budget of iterations.
// Once that is spent, every later loop ends after its first iteration. So a short loop, whose count
// the compiler cannot know, shows whether an earlier one was cut short. The first word reports
// that.
INLINE void watch_loops(volatile __global uint* words) {
  uint iterations = 0;
  while (iterations < words[1]) ++iterations;
  if (iterations < words[1]) words[0] = 1;
}
