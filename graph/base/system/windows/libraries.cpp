#include "graph/base/system/libraries.h"

#include <fmt/core.h>

#include <array>

#include "graph/base/system/windows/win32.h"

namespace ocellus::os {
namespace {

/// Gives the module that holds the address, and keeps FreeLibrary from unloading it.
HMODULE pin_module(const void* address) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     static_cast<const wchar_t*>(address), &module);
  return module;
}

/// The thread pool's workers and a driver's threads outlive a FreeLibrary, so Ocellus stays mapped.
const HINSTANCE__* const kOwnModule = pin_module(static_cast<const void*>(&kOwnModule));

std::filesystem::path file_of_module(HMODULE module) {
  std::wstring name(kLongestText, L'\0');
  name.resize(GetModuleFileNameW(module, name.data(), kLongestText));
  return name;
}

}  // namespace

std::string library_file(std::string_view stem, int major) {
  return fmt::format("{}-{}.dll", stem, major);
}

std::span<const char* const> opencl_loader_files() {
  static constexpr std::array kFiles = {"OpenCL.dll"};
  return kFiles;
}

void* open_library(const std::string& file, std::string& why) {
  HMODULE library = GetModuleHandleW(wide(file).c_str());
  if (library == nullptr) {
    library = LoadLibraryExW((folder_of_module() / file).c_str(), nullptr,
                             LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  }
  if (library == nullptr)
    library = LoadLibraryExW(wide(file).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (library == nullptr) {
    const DWORD error = GetLastError();
    why = fmt::format("{}: {}", file, describe_error(error));
    return nullptr;
  }
  pin_module(library);
  return library;
}

bool is_library_open(const std::string& file) {
  return GetModuleHandleW(wide(file).c_str()) != nullptr;
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

void* find_global_symbol(const char* name) { return find_symbol(GetModuleHandleW(nullptr), name); }

std::filesystem::path folder_of_module() {
  return real_path(file_of_module(pin_module(kOwnModule))).parent_path();
}

std::filesystem::path own_program() { return file_of_module(nullptr); }

}  // namespace ocellus::os
