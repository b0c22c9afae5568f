#include "graph/base/system/libraries.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <fstream>

namespace ocellus::os {

std::string library_file(std::string_view stem, int major) {
  return fmt::format("lib{}.so.{}", stem, major);
}

std::span<const char* const> opencl_loader_files() {
  // The system's loader knows where the system keeps its drivers, and some drivers are that file
  // themselves. The wheel has a spare, on its libraries' search path, for a driver without one.
  static constexpr std::array kFiles = {"libOpenCL.so.1", "libOpenCL-spare.so.1"};
  return kFiles;
}

void* open_library(const std::string& file, std::string& why) {
  void* library = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) why = ::dlerror();
  return library;
}

bool is_library_open(const std::string& file) {
  return ::dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

void* find_symbol(void* library, const char* name) { return ::dlsym(library, name); }
void* find_global_symbol(const char* name) { return ::dlsym(RTLD_DEFAULT, name); }

std::filesystem::path folder_of_module() {
  const auto address = reinterpret_cast<std::uintptr_t>(&folder_of_module);
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    char* dash = nullptr;
    const std::uintptr_t first = std::strtoull(line.c_str(), &dash, 16);
    const size_t name = line.find('/');
    if (first <= address && address < std::strtoull(dash + 1, nullptr, 16) &&
        name != std::string::npos)
      return std::filesystem::path(line.substr(name)).parent_path();
  }
  return "/proc/self";  // Nothing is found there, where a relative path might find a stranger.
}

std::filesystem::path own_program() { return "/proc/self/exe"; }

}  // namespace ocellus::os
