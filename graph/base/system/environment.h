// The process's environment variables, its user and its machine. All text is UTF-8.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ocellus::os {

/// Nothing if it is not set.
std::optional<std::string> variable(std::string_view name);

/// Nothing unsets it. No other thread may be running.
void set_variable(std::string_view name, const std::optional<std::string>& value);

std::vector<std::string> values_of_all_variables();

/// Where the user's programs keep their caches, or an empty path.
std::filesystem::path cache_folder();

/// What Fontconfig needs to be told of the system's fonts, beside the settings that it finds.
const char* font_settings();

/// Whether a folder in PATH has it.
bool is_on_search_path(std::string_view program);

/// False if OpenCL's loader is sure to find no driver. It starts none.
bool may_have_opencl_driver();

struct Identity {
  std::string system;  ///< "Linux" or "Windows".
  std::string release;
  std::string processor;
  std::string host;
  std::string user;
  std::string home;
};

Identity identity();

}  // namespace ocellus::os
