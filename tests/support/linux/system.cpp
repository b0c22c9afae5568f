#include "tests/support/system.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "graph/base/files.h"
#include "graph/base/system/pages.h"
#include "graph/base/tensors.h"

namespace ocellus::testing {
namespace {

void add_processes_below(int parent, std::vector<int>& found) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line);
    const int number = std::atoi(entry.path().filename().c_str());
    if (number == 0 || line.empty() || std::atoi(&line[line.rfind(')') + 4]) != parent) continue;
    found.push_back(number);
    add_processes_below(number, found);
  }
}

}  // namespace

std::vector<int> processes_below() {
  std::vector<int> found;
  add_processes_below(getpid(), found);
  return found;
}

bool is_any_process_paused() {
  return std::ranges::any_of(processes_below(), [](int number) {
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", number)), line);
    return line.find(") T ") != std::string::npos;
  });
}

void kill_process(int number) { kill(number, SIGKILL); }

void crash() { std::signal(SIGSEGV, SIG_DFL), std::raise(SIGSEGV); }

void* real_opencl_function(const char* name) { return dlsym(RTLD_NEXT, name); }

std::int64_t heap_bytes() {
  return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
}

std::shared_ptr<std::byte> bytes_before_guard(std::int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = round_up(bytes, page);
  const os::Pages pages = os::allocate_pages(usable + page);
  mprotect(&pages[usable], page, PROT_NONE);
  return {&pages[usable - bytes], [pages](std::byte*) { os::free_pages(pages); }};
}

NamedPipe::NamedPipe(const std::filesystem::path& folder) : name_(folder / "pipe") {
  mkfifo(name_.c_str(), 0600);
}

void NamedPipe::write(std::string_view bytes) {
  if (!end_.is_open()) end_ = os::File::open_to_write(name_);
  end_.write(bytes_of(bytes));
}

}  // namespace ocellus::testing
