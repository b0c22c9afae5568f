#include "graph/base/system/threads.h"

#include <atomic>
#include <bit>
#include <cstdlib>

#include "graph/base/system/libraries.h"
#include "graph/base/system/windows/win32.h"

namespace ocellus::os {

ThreadId own_thread_id() { return GetCurrentThreadId(); }

ThreadId main_thread_id() {
  // The system lists the threads of all processes, those of each in the order of their starts.
  static const ThreadId found = []() -> ThreadId {
    const File list = owning(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0));
    THREADENTRY32 thread{.dwSize = sizeof thread};
    for (BOOL is_next = Thread32First(native(list), &thread); is_next != 0;
         is_next = Thread32Next(native(list), &thread)) {
      if (thread.th32OwnerProcessID == GetCurrentProcessId()) return thread.th32ThreadID;
    }
    return 0;
  }();
  return found;
}

std::int64_t process_id() { return GetCurrentProcessId(); }

bool on_fork(void (*)(), void (*)(), void (*)()) { return true; }

void call_early_at_exit(void (*action)()) {
  // Handlers run newest first, and each takes memory. Statics are made early in a process's life.
  constexpr int kMostHandlers = 1024;
  static std::atomic<int> handlers = 0;
  if (handlers < kMostHandlers && ++handlers <= kMostHandlers) std::atexit(action);
}

bool has_exit_ended_threads() {
  static const auto ask = reinterpret_cast<BOOLEAN (*)()>(
      find_symbol(GetModuleHandleW(L"ntdll.dll"), "RtlDllShutdownInProgress"));
  return ask() != 0;
}

// A new thread takes nothing from its starter, and Windows wakes it on a core that is idle.
void detach_from_starter() {}
int current_core() { return -1; }
void leave_core(int) {}
std::vector<int> allowed_cores(ThreadId) { return {}; }
void allow_cores(ThreadId, std::span<const int>) {}
double busy_seconds(std::span<const int>) { return 0; }

}  // namespace ocellus::os
