#include "graph/base/system/machine.h"

#include <algorithm>
#include <bit>

#include "graph/base/system/windows/win32.h"

namespace ocellus {

std::int64_t usable_cores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  // The mask is empty if the process has threads in several groups of 64 cores.
  return allowed != 0 ? std::popcount(allowed) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

std::int64_t free_memory_bytes() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  if (GlobalMemoryStatusEx(&status) == 0) return INT64_MAX;
  return static_cast<std::int64_t>(std::min(status.ullAvailPhys, status.ullAvailPageFile));
}

double processor_seconds() {
  constexpr double kSecondsInTick = 1e-7;
  FILETIME started{};
  FILETIME ended{};
  FILETIME kernel{};
  FILETIME user{};
  GetProcessTimes(GetCurrentProcess(), &started, &ended, &kernel, &user);
  return kSecondsInTick * static_cast<double>(std::bit_cast<std::uint64_t>(kernel) +
                                              std::bit_cast<std::uint64_t>(user));
}

/// The program's header says it.
std::int64_t thread_stack_bytes() {
  const auto* image = reinterpret_cast<const std::byte*>(GetModuleHandleW(nullptr));
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(
      image + reinterpret_cast<const IMAGE_DOS_HEADER*>(image)->e_lfanew);
  return static_cast<std::int64_t>(headers->OptionalHeader.SizeOfStackReserve);
}

}  // namespace ocellus
