#include "graph/base/system/replacing.h"

#include <memory>
#include <thread>

#include "graph/base/fail.h"
#include "graph/base/system/windows/win32.h"

namespace ocellus::os {
namespace {

/// Virus scanners, indexers and the cache's readers keep a file open for a moment, and let nobody
/// replace it meanwhile. So `attempt` is repeated while it meets one. It says whether it succeeded.
void retry_while_in_use(const std::function<bool()>& attempt) {
  constexpr std::chrono::seconds kLongestWait{1};
  constexpr std::chrono::milliseconds kPause{10};
  const auto limit = std::chrono::steady_clock::now() + kLongestWait;
  while (!attempt()) {
    const DWORD error = GetLastError();
    const bool is_in_use = error == ERROR_SHARING_VIOLATION || error == ERROR_DELETE_PENDING;
    if (!is_in_use || std::chrono::steady_clock::now() > limit) fail_with_error("write", error);
    std::this_thread::sleep_for(kPause);
  }
}

/// False if there is no such file.
bool check_replaceable(const std::filesystem::path& target) {
  const DWORD attributes = GetFileAttributesW(target.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) return false;
  if ((attributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
    fail(ErrorCode::Io, "cannot write: it is a folder");
  if ((attributes & FILE_ATTRIBUTE_READONLY) != 0)
    fail(ErrorCode::Io, "cannot write: it is read-only");
  return true;
}

/// Empty if there is no such file.
File open_old(const std::filesystem::path& target) {
  if (!check_replaceable(target)) return File();
  File old;
  retry_while_in_use([&] {
    old = open_shared(target, READ_CONTROL | DELETE);
    return old.is_open() || GetLastError() == ERROR_FILE_NOT_FOUND;
  });
  return old;
}

bool move_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  return MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING) != 0;
}

/// A move fails if its target is open at all. But an open file may itself be moved, if its readers
/// have allowed that, as Ocellus's own do.
bool move_over_open(const std::filesystem::path& from, const std::filesystem::path& to,
                    const std::filesystem::path& aside) {
  if (!move_over(to, aside)) {
    // Another writer has just moved it.
    if (GetLastError() == ERROR_FILE_NOT_FOUND) SetLastError(ERROR_SHARING_VIOLATION);
    return false;
  }
  const bool has_moved = move_over(from, to);
  if (!has_moved) MoveFileExW(aside.c_str(), to.c_str(), 0);
  if (identity_of(to)) DeleteFileW(aside.c_str());
  SetLastError(ERROR_SHARING_VIOLATION);
  return has_moved;
}

}  // namespace

std::filesystem::path link_target(std::filesystem::path path) {
  if (!is_link(path)) return path;
  if (!identity_of(path)) fail(ErrorCode::Io, "cannot write: it is a link that leads nowhere");
  return real_path(path);
}

File create_like(const std::filesystem::path& path, const std::filesystem::path& target) {
  SECURITY_ATTRIBUTES security{.nLength = sizeof security};
  if (const File old = open_old(target); old.is_open()) {
    GetSecurityInfo(native(old), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr,
                    nullptr, nullptr, &security.lpSecurityDescriptor);
  }
  const std::unique_ptr<void, FreeLocal> owner(security.lpSecurityDescriptor);
  File file = owning(CreateFileW(path.c_str(), GENERIC_WRITE, kShareAll, &security, CREATE_NEW,
                                 FILE_ATTRIBUTE_NORMAL, nullptr));
  if (!file.is_open()) fail_with_error("write");
  return file;
}

void create_whole(const std::filesystem::path& path, const std::filesystem::path& target,
                  const std::function<void(const File&)>& fill) {
  fill(create_like(path, target));
}

void rename_over(const std::filesystem::path& path, const std::filesystem::path& target) {
  retry_while_in_use([&, attempt = 0]() mutable {
    if (move_over(path, target)) return true;
    if (GetLastError() != ERROR_ACCESS_DENIED) return false;
    check_replaceable(target);
    // A file that is removed keeps its name while it is open.
    return move_over_open(path, target, fmt::format("{}{}.part", path.string(), attempt++));
  });
}

}  // namespace ocellus::os
