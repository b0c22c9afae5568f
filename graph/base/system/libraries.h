// Shared libraries that are opened at run time. None is ever closed.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace ocellus::os {

/// "libavutil.so.59" or "avutil-59.dll".
std::string library_file(std::string_view stem, int major);

/// The names of OpenCL's loader, the best first.
std::span<const char* const> opencl_loader_files();

/// Null on failure, which `why` then explains. Windows looks beside Ocellus's own file, beside the
/// program and in the system's folder, but neither in the current folder nor in PATH.
void* open_library(const std::string& file, std::string& why);

bool is_library_open(const std::string& file);

/// Null if there is none.
void* find_symbol(void* library, const char* name);

/// As a linked call would find it: in the program, or on Linux in a library of its global scope.
void* find_global_symbol(const char* name);

/// The folder of the file that this code was loaded from, whatever name and links led to it.
std::filesystem::path folder_of_module();

/// A path by which the running program can be started again.
std::filesystem::path own_program();

}  // namespace ocellus::os
