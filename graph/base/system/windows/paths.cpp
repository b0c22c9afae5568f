#include <io.h>

#include <cstring>
#include <memory>

#include "graph/base/system/windows/win32.h"

namespace ocellus::os {
namespace {

std::optional<FileIdentity> identity_of_open(HANDLE file) {
  if (GetFileType(file) != FILE_TYPE_DISK) return std::nullopt;
  // ReFS has numbers of 128 bits, and FAT does not know that request.
  FILE_ID_INFO whole{};
  if (GetFileInformationByHandleEx(file, FileIdInfo, &whole, sizeof whole) != 0) {
    FileIdentity identity{whole.VolumeSerialNumber};
    std::memcpy(&identity[1], &whole.FileId, sizeof whole.FileId);
    return identity;
  }
  BY_HANDLE_FILE_INFORMATION facts{};
  if (GetFileInformationByHandle(file, &facts) == 0) return std::nullopt;
  return FileIdentity{facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow};
}

}  // namespace

std::optional<FileIdentity> identity_of(const std::filesystem::path& path) {
  if (is_stream(path)) return std::nullopt;
  const File file = open_shared(path, FILE_READ_ATTRIBUTES);
  return file.is_open() ? identity_of_open(native(file)) : std::nullopt;
}

std::optional<FileIdentity> identity_of_standard_input() {
  return identity_of_open(GetStdHandle(STD_INPUT_HANDLE));
}

/// To open a pipe would use up its connection. The full name of NUL is \\.\NUL.
bool is_stream(const std::filesystem::path& path) {
  std::wstring full(kLongestText, L'\0');
  full.resize(GetFullPathNameW(path.c_str(), kLongestText, full.data(), nullptr));
  return full.starts_with(LR"(\\.\)") && full.find(L':') == std::wstring::npos;
}

/// Other reparse points, such as a file that a cloud service holds, lead to no other name.
bool is_link(const std::filesystem::path& path) {
  const File file = open_shared(path, FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT);
  FILE_ATTRIBUTE_TAG_INFO tag{};
  return GetFileInformationByHandleEx(native(file), FileAttributeTagInfo, &tag, sizeof tag) != 0 &&
         (tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(tag.ReparseTag) != 0;
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  constexpr std::wstring_view kLocal = LR"(\\?\)";
  constexpr std::wstring_view kRemote = LR"(\\?\UNC\)";
  const File file = open_shared(path, FILE_READ_ATTRIBUTES);
  if (!file.is_open()) {
    std::error_code error;
    const std::filesystem::path whole = absolute(path, error).lexically_normal();
    return whole.has_relative_path() ? real_path(whole.parent_path()) / whole.filename() : "";
  }
  std::wstring name(kLongestText, L'\0');
  name.resize(GetFinalPathNameByHandleW(native(file), name.data(), kLongestText, 0));
  if (name.starts_with(kRemote)) return LR"(\\)" + name.substr(kRemote.size());
  return name.starts_with(kLocal) ? name.substr(kLocal.size()) : name;
}

void remove_if_empty(const std::filesystem::path& folder) {
  if (!is_link(folder)) RemoveDirectoryW(folder.c_str());
}

/// A file system with no access lists, such as FAT, has no users to tell apart.
bool may_anyone_write(const std::filesystem::path& folder) {
  ACL* list = nullptr;
  void* descriptor = nullptr;
  GetNamedSecurityInfoW(folder.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr,
                        &list, nullptr, &descriptor);
  const std::unique_ptr<void, FreeLocal> owner(descriptor);
  for (DWORD i = 0; list != nullptr && i < list->AceCount; ++i) {
    ACCESS_ALLOWED_ACE* entry = nullptr;
    if (GetAce(list, i, reinterpret_cast<void**>(&entry)) != 0 &&
        entry->Header.AceType == ACCESS_ALLOWED_ACE_TYPE &&
        (entry->Mask & (FILE_ADD_FILE | GENERIC_WRITE | GENERIC_ALL)) != 0 &&
        IsWellKnownSid(&entry->SidStart, WinWorldSid) != 0)
      return true;
  }
  return false;
}

std::error_code check_writable(const std::filesystem::path& folder) {
  if (open_shared(folder, FILE_ADD_FILE).is_open() || GetLastError() != ERROR_ACCESS_DENIED)
    return {};
  return std::make_error_code(std::errc::permission_denied);
}

bool forbids_code(const std::filesystem::path&) { return false; }

bool comes_before_by_number(const std::filesystem::path& a, const std::filesystem::path& b) {
  const int order = StrCmpLogicalW(a.c_str(), b.c_str());
  return order != 0 ? order < 0 : a < b;
}

/// _isatty is true of NUL too.
bool is_terminal(std::FILE* file) {
  HANDLE console = native(_get_osfhandle(_fileno(file)));
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) != 0 &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

}  // namespace ocellus::os
