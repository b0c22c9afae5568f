#include "graph/base/system/windows/win32.h"

#include <array>

#include "graph/base/fail.h"

namespace ocellus::os {

std::wstring wide(std::string_view utf8) {
  const auto size = static_cast<int>(utf8.size());
  std::wstring text(utf8.size(), L'\0');
  text.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, text.data(), size));
  return text;
}

std::string narrow(std::wstring_view utf16) {
  const auto size = static_cast<int>(utf16.size());
  std::string text(3 * utf16.size(), '\0');
  text.resize(
      WideCharToMultiByte(CP_UTF8, 0, utf16.data(), size, text.data(), 3 * size, nullptr, nullptr));
  return text;
}

std::string describe_error(DWORD error) {
  std::array<wchar_t, 512> words{};
  const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                      nullptr, error, 0, words.data(), words.size(), nullptr);
  std::string text = narrow({words.data(), length});
  text.erase(text.find_last_not_of(". \r\n") + 1);
  return text.empty() ? fmt::format("error {}", error) : text;
}

void fail_with_error(std::string_view action, DWORD error) {
  fail(ErrorCode::Io, "cannot {}: {}", action,
       error == ERROR_SHARING_VIOLATION ? "another program has it open" : describe_error(error));
}

File open_shared(const std::filesystem::path& path, DWORD access, DWORD flags) {
  return owning(CreateFileW(path.c_str(), access, kShareAll, nullptr, OPEN_EXISTING,
                            flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

}  // namespace ocellus::os
