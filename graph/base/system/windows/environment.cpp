#include "graph/base/system/environment.h"

#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "graph/base/system/libraries.h"
#include "graph/base/system/windows/win32.h"

namespace ocellus::os {

/// getenv would read a copy, which a program with another C runtime, such as Python, cannot change.
std::optional<std::string> variable(std::string_view name) {
  const std::wstring own = wide(name);
  const DWORD room = GetEnvironmentVariableW(own.c_str(), nullptr, 0);
  if (room == 0) return std::nullopt;
  std::wstring value(room, L'\0');
  GetEnvironmentVariableW(own.c_str(), value.data(), room);
  return narrow(value.data());
}

void set_variable(std::string_view name, const std::optional<std::string>& value) {
  _wputenv_s(wide(name).c_str(), wide(value.value_or("")).c_str());  // For C libraries.
  SetEnvironmentVariableW(wide(name).c_str(), value ? wide(*value).c_str() : nullptr);
}

std::vector<std::string> values_of_all_variables() {
  const std::unique_ptr<wchar_t, decltype(&FreeEnvironmentStringsW)> block(GetEnvironmentStringsW(),
                                                                           FreeEnvironmentStringsW);
  std::vector<std::string> values;
  for (const wchar_t* entry = block.get(); entry != nullptr && *entry != 0;) {
    const std::wstring_view setting = entry;
    // The current folder of a drive has a name such as "=C:".
    values.push_back(narrow(setting.substr(setting.find(L'=', 1) + 1)));
    entry += setting.size() + 1;
  }
  return values;
}

std::filesystem::path cache_folder() {
  const std::filesystem::path named = variable("LOCALAPPDATA").value_or("");
  return named.is_absolute() ? named : "";
}

const char* font_settings() {
  return "<fontconfig><dir>WINDOWSFONTDIR</dir>"
         "<cachedir>LOCAL_APPDATA_FONTCONFIG_CACHE</cachedir></fontconfig>";
}

bool is_on_search_path(std::string_view program) {
  // Wine's drivers are those of Linux, and look for programs where Windows code cannot see.
  if (find_symbol(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != nullptr) return true;
  return SearchPathW(nullptr, wide(program).c_str(), L".exe", 0, nullptr, nullptr) > 0;
}

/// A display driver brings the loader with it.
bool may_have_opencl_driver() {
  return SearchPathW(nullptr, wide(opencl_loader_files()[0]).c_str(), nullptr, 0, nullptr,
                     nullptr) > 0;
}

Identity identity() {
  // GetVersionEx gives the newest version that the program's manifest names.
  OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof version};
  reinterpret_cast<LONG (*)(OSVERSIONINFOW*)>(
      find_symbol(GetModuleHandleW(L"ntdll.dll"), "RtlGetVersion"))(&version);
  return {.system = "Windows",
          .release = fmt::format("{}.{}.{}", version.dwMajorVersion, version.dwMinorVersion,
                                 version.dwBuildNumber),
          .processor = "x86_64",
          .host = variable("COMPUTERNAME").value_or(""),
          .user = variable("USERNAME").value_or(""),
          .home = variable("USERPROFILE").value_or("")};
}

}  // namespace ocellus::os
