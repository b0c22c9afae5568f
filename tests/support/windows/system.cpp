#include "tests/support/system.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "graph/base/files.h"
#include "graph/base/system/libraries.h"
#include "graph/base/system/pages.h"
#include "graph/base/system/windows/win32.h"
#include "graph/base/tensors.h"

namespace ocellus::testing {
namespace {

os::File open_process(int number) {
  return os::owning(OpenProcess(PROCESS_ALL_ACCESS, FALSE, number));
}

}  // namespace

/// Those of this program alone, since a console is a process too.
std::vector<int> processes_below() {
  const os::File list = os::owning(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  std::vector<int> found;
  PROCESSENTRY32W entry{.dwSize = sizeof entry};
  for (BOOL is_next = Process32FirstW(os::native(list), &entry); is_next != 0;
       is_next = Process32NextW(os::native(list), &entry)) {
    if (entry.th32ParentProcessID == GetCurrentProcessId() && entry.cntThreads > 0 &&
        os::own_program().filename() == entry.szExeFile)
      found.push_back(static_cast<int>(entry.th32ProcessID));
  }
  return found;
}

bool is_any_process_paused() {
  return std::ranges::any_of(processes_below(), [](int number) {
    return GetPriorityClass(os::native(open_process(number))) == IDLE_PRIORITY_CLASS;
  });
}

void kill_process(int number) { TerminateProcess(os::native(open_process(number)), 1); }

void crash() { RaiseException(EXCEPTION_ACCESS_VIOLATION, EXCEPTION_NONCONTINUABLE, 0, nullptr); }

void* real_opencl_function(const char* name) {
  std::string why;
  return os::find_symbol(os::open_library(os::opencl_loader_files()[0], why), name);
}

std::int64_t heap_bytes() {
  HANDLE heap = os::native(_get_heap_handle());
  std::int64_t bytes = 0;
  HeapLock(heap);
  for (PROCESS_HEAP_ENTRY entry{}; HeapWalk(heap, &entry) != 0;)
    bytes += (entry.wFlags & PROCESS_HEAP_ENTRY_BUSY) != 0 ? entry.cbData : 0;
  HeapUnlock(heap);
  return bytes;
}

std::shared_ptr<std::byte> bytes_before_guard(std::int64_t bytes) {
  constexpr int64_t kPage = 4096;
  const int64_t usable = round_up(bytes, kPage);
  const os::Pages pages = os::allocate_pages(usable + kPage);
  DWORD earlier = 0;
  VirtualProtect(&pages[usable], kPage, PAGE_NOACCESS, &earlier);
  return {&pages[usable - bytes], [pages](std::byte*) { os::free_pages(pages); }};
}

NamedPipe::NamedPipe(const std::filesystem::path&)
    : name_(fmt::format(R"(\\.\pipe\ocellus-test-{})", std::random_device()())),
      end_(os::owning(CreateNamedPipeW(os::wide(name_).c_str(), PIPE_ACCESS_OUTBOUND, 0, 1, 4096, 0,
                                       0, nullptr))) {}

void NamedPipe::write(std::string_view bytes) { end_.write(bytes_of(bytes)); }

}  // namespace ocellus::testing
