// Threads, their cores, and what a fork and an exit do to them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ocellus::os {

using ThreadId = std::int64_t;

ThreadId own_thread_id();
ThreadId main_thread_id();
std::int64_t process_id();

/// As pthread_atfork, where there are forks. Gives true, to initialise a static.
bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Has `exit` call `action`, which is always the same, ahead of the destructor of a static that the
/// caller is about to make.
void call_early_at_exit(void (*action)());

/// Windows ends all other threads, wherever they are, before it runs a DLL's destructors and exit
/// handlers. Those must then wait for no thread, and take no lock.
bool has_exit_ended_threads();

/// For a thread that serves every caller. It keeps neither the affinity nor the signal mask of the
/// one that started it, and takes no signal but those of its own faults.
void detach_from_starter();

/// Negative if it is not known.
int current_core();

/// Linux may wake a worker on its caller's core, above all in a virtual machine, and then keeps
/// doing so while other cores idle. Once moved, a worker is woken where it last ran.
void leave_core(int core);

/// In order. Empty if the thread has gone, and on Windows, where no thread is pinned.
std::vector<int> allowed_cores(ThreadId thread);
void allow_cores(ThreadId thread, std::span<const int> cores);

/// That such cores have spent in any process, from some origin.
double busy_seconds(std::span<const int> cores);

}  // namespace ocellus::os
