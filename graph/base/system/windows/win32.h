// What the files of this folder share. No other folder sees windows.h.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
// These need windows.h first.
#include <aclapi.h>
#include <sddl.h>
#include <shlwapi.h>
#include <tlhelp32.h>

#include <filesystem>
#include <string>

#include "graph/base/system/file.h"

namespace ocellus::os {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
/// In UTF-16 units, of a path, a variable or a command line.
constexpr DWORD kLongestText = 32768;

/// What is not valid becomes U+FFFD.
std::wstring wide(std::string_view utf8);
std::string narrow(std::wstring_view utf16);

/// In the user's language.
std::string describe_error(DWORD error);
[[noreturn]] void fail_with_error(std::string_view action, DWORD error = GetLastError());

inline HANDLE native(Handle handle) { return reinterpret_cast<HANDLE>(handle); }
inline HANDLE native(const File& file) { return native(file.handle()); }

/// A File closes a handle of any kind. Either of Windows' two invalid handles leaves it empty.
inline File owning(HANDLE handle) {
  return File(handle == nullptr ? kNoHandle : reinterpret_cast<Handle>(handle));
}

/// Opens what exists, a folder too, and keeps nobody else from it. Empty on failure.
File open_shared(const std::filesystem::path& path, DWORD access, DWORD flags = 0);

/// Frees what the system has allocated for the caller.
struct FreeLocal {
  void operator()(void* memory) const { LocalFree(memory); }
};

}  // namespace ocellus::os
