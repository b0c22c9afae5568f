// A job object holds the worker and whatever the driver starts. The system ends them all when its
// one handle closes, however the parent ends.
#include "graph/base/system/worker_process.h"

#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <random>

#include "graph/base/system/windows/win32.h"

namespace ocellus::os {
namespace {

/// The standard library would give the message in the system's code page.
class WindowsErrors final : public std::error_category {
 public:
  const char* name() const noexcept override { return "Windows"; }
  std::string message(int error) const override { return describe_error(error); }
};

void check_call(bool has_succeeded) {
  const auto error = static_cast<int>(GetLastError());
  static const WindowsErrors kind;
  if (!has_succeeded) throw std::system_error(error, kind);
}

File checked(HANDLE handle) {
  File owner = owning(handle);
  check_call(owner.is_open());
  return owner;
}

/// The second end is the child's. The pipe has one instance, so had a stranger taken that end
/// first, opening it would fail.
std::array<File, 2> make_pipe_pair() {
  constexpr DWORD kBufferBytes = 256 << 10;
  std::random_device random;
  const std::wstring name = wide(fmt::format(R"(\\.\pipe\ocellus-{}-{:08x}{:08x})",
                                             GetCurrentProcessId(), random(), random()));
  File own = checked(CreateNamedPipeW(
      name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_REJECT_REMOTE_CLIENTS, 1, kBufferBytes, kBufferBytes, 0, nullptr));
  SECURITY_ATTRIBUTES inherited{.nLength = sizeof inherited, .bInheritHandle = TRUE};
  return {std::move(own),
          checked(CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, &inherited,
                              OPEN_EXISTING, FILE_FLAG_OVERLAPPED, nullptr))};
}

/// Of standard error, for a child to inherit. Empty if there is none.
File copy_of_standard_error() {
  HANDLE copy = nullptr;
  DuplicateHandle(GetCurrentProcess(), GetStdHandle(STD_ERROR_HANDLE), GetCurrentProcess(), &copy,
                  0, TRUE, DUPLICATE_SAME_ACCESS);
  File owner = owning(copy);
  return GetFileType(copy) != FILE_TYPE_UNKNOWN ? std::move(owner) : File();
}

/// So that the child's C runtime reads it back as one word, whatever it holds.
std::string as_one_word(std::string_view text) {
  std::string word = "\"";
  size_t slashes = 0;
  for (const char letter : text) {
    if (letter == '"') word.append(slashes + 1, '\\');
    slashes = letter == '\\' ? slashes + 1 : 0;
    word += letter;
  }
  return word.append(slashes, '\\') + '"';
}

File make_job() {
  File job = checked(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  check_call(SetInformationJobObject(native(job), JobObjectExtendedLimitInformation, &limits,
                                     sizeof limits) != 0);
  return job;
}

/// The child inherits `pipe` and standard error, and none of the application's other handles. It
/// has a hidden console of its own, which Ctrl-C does not reach.
File spawn_in_job(const std::filesystem::path& program, std::wstring command, const File& pipe,
                  const File& job) {
  const File errors = copy_of_standard_error();
  std::vector<HANDLE> inherited = {native(pipe)};
  STARTUPINFOEXW startup{.StartupInfo = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES}};
  if (errors.is_open()) {
    startup.StartupInfo.hStdOutput = startup.StartupInfo.hStdError =
        inherited.emplace_back(native(errors));
  }
  SIZE_T bytes = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
  std::vector<std::byte> room(bytes);
  startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(room.data());
  check_call(InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &bytes) != 0);
  const std::unique_ptr<_PROC_THREAD_ATTRIBUTE_LIST, decltype(&DeleteProcThreadAttributeList)> list(
      startup.lpAttributeList, DeleteProcThreadAttributeList);
  check_call(UpdateProcThreadAttribute(list.get(), 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                       static_cast<void*>(inherited.data()),
                                       inherited.size() * sizeof(HANDLE), nullptr, nullptr) != 0);
  PROCESS_INFORMATION started{};
  check_call(CreateProcessW(program.c_str(), command.data(), nullptr, nullptr, TRUE,
                            CREATE_SUSPENDED | CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT,
                            nullptr, nullptr, &startup.StartupInfo, &started) != 0);
  const File thread = owning(started.hThread);
  File process = owning(started.hProcess);
  if (AssignProcessToJobObject(native(job), native(process)) == 0) {
    const DWORD error = GetLastError();
    TerminateProcess(native(process), 1);
    SetLastError(error);
    check_call(false);
  }
  ResumeThread(native(thread));
  return process;
}

class WorkerInJob final : public WorkerProcess {
 public:
  WorkerInJob(File pipe, File job, File process)
      : WorkerProcess(std::move(pipe)), job_(std::move(job)), process_(std::move(process)) {}

  ~WorkerInJob() override {
    constexpr DWORD kLongestWaitMs = 1000;
    dismiss();
    WaitForSingleObject(native(process_), kLongestWaitMs);
  }

  std::int64_t id() const override { return GetProcessId(native(process_)); }

  std::optional<std::string> receive() override {
    // Asked first, so that all that it wrote before its end is then read.
    const bool has_ended = WaitForSingleObject(native(process_), 0) == WAIT_OBJECT_0;
    while (std::optional<std::string> message = jobs_.receive()) {
      if (std::exchange(has_started_, true)) return message;
      if (*message == kOtherBuildReport) state_ = State::OtherBuild;
    }
    if (has_ended && state_ == State::Running) note_end();
    return std::nullopt;
  }

  void dismiss() const override { TerminateJobObject(native(job_), 1); }

  void add_channels(std::vector<const Channel*>& channels) const override {
    channels.push_back(&jobs_);
  }

 private:
  void apply_pause() override {
    SetPriorityClass(native(process_), is_paused() ? IDLE_PRIORITY_CLASS : priority_);
  }

  void note_end() {
    DWORD status = 0;
    GetExitCodeProcess(native(process_), &status);
    state_ = has_started_ ? State::Ended : State::NeverStarted;
    cause_ = (status & ERROR_SEVERITY_WARNING) != 0
                 ? fmt::format("crashed with exception {:#010x}", status)
                 : fmt::format("exited with status {}", status);
  }

  File job_;
  File process_;
  DWORD priority_ = GetPriorityClass(native(process_));
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<WorkerProcess> WorkerProcess::start(const std::filesystem::path& program,
                                                    std::string name, std::string build,
                                                    std::string argument) {
  std::array<File, 2> pipe = make_pipe_pair();
  const std::string command = fmt::format("{} {} {} {}", as_one_word(name), pipe[1].handle(),
                                          as_one_word(build), as_one_word(argument));
  File job = make_job();
  File process = spawn_in_job(program, wide(command), pipe[1], job);
  return std::make_unique<WorkerInJob>(std::move(pipe[0]), std::move(job), std::move(process));
}

Workplace become_worker(std::span<char* const> arguments, std::string_view build, bool) {
  // A crash is for the parent to report, not for a dialog.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  SetUnhandledExceptionFilter([](EXCEPTION_POINTERS* fault) -> LONG {
    return TerminateProcess(GetCurrentProcess(), fault->ExceptionRecord->ExceptionCode);
  });
  File pipe(std::atoll(arguments[1]));
  SetHandleInformation(native(pipe), HANDLE_FLAG_INHERIT, 0);
  auto jobs = std::make_unique<Channel>(std::move(pipe));
  const bool is_same_build = build == arguments[2];
  jobs->send(is_same_build ? kStartedReport : kOtherBuildReport);
  if (!is_same_build) std::_Exit(1);
  return {std::move(jobs)};
}

}  // namespace ocellus::os
