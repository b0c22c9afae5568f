#include "graph/base/system/program.h"

#include <fcntl.h>
#include <io.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "graph/base/system/windows/win32.h"

namespace ocellus::os {
namespace {

std::atomic<void (*)(int)> interruption_handler = nullptr;

/// It runs on a new thread.
BOOL WINAPI on_console_event(DWORD event) {
  interruption_handler.load()(event == CTRL_C_EVENT ? SIGINT : SIGTERM);
  // The console is closing. The process lives until this returns, or for some seconds.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return TRUE;
}

}  // namespace

void start_program(int& argc, char**& argv) {
  static std::vector<std::string> words;
  static std::vector<char*> pointers;
  const std::unique_ptr<wchar_t*, FreeLocal> given(CommandLineToArgvW(GetCommandLineW(), &argc));
  for (const wchar_t* word : std::span(given.get(), argc)) words.push_back(narrow(word));
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  argv = pointers.data();
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
}

void handle_interruptions(void (*handler)(int)) {
  if (interruption_handler.exchange(handler) == nullptr)
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

void handle_interruptions_always(void (*handler)(int)) {
  handle_interruptions(handler);
  SetConsoleCtrlHandler(nullptr, FALSE);
}

void die_of(int) {
  TerminateProcess(GetCurrentProcess(), CONTROL_C_EXIT);
  std::abort();
}

void die_soon_of(int signal) {
  std::thread([signal] {
    std::this_thread::sleep_for(kInterruptionGrace);
    die_of(signal);
  }).detach();
}

void wait_for_children() {}

}  // namespace ocellus::os
