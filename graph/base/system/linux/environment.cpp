#include "graph/base/system/environment.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace ocellus::os {

std::optional<std::string> variable(std::string_view name) {
  const char* value = std::getenv(std::string(name).c_str());
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

void set_variable(std::string_view name, const std::optional<std::string>& value) {
  const std::string own(name);
  value ? ::setenv(own.c_str(), value->c_str(), 1) : ::unsetenv(own.c_str());
}

std::vector<std::string> values_of_all_variables() {
  std::vector<std::string> values;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    values.emplace_back(setting.substr(setting.find('=') + 1));
  }
  return values;
}

std::filesystem::path cache_folder() {
  std::filesystem::path named = variable("XDG_CACHE_HOME").value_or("");
  if (named.is_absolute()) return named;
  const std::filesystem::path home = variable("HOME").value_or("");
  return home.empty() ? home : home / ".cache";
}

const char* font_settings() { return "<fontconfig/>"; }

bool is_on_search_path(std::string_view program) {
  std::istringstream folders(variable("PATH").value_or(""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::filesystem::path file = std::filesystem::path(folder) / program;
    std::error_code missing;
    if (!folder.empty() && is_regular_file(file, missing) && ::access(file.c_str(), X_OK) == 0)
      return true;
  }
  return false;
}

bool may_have_opencl_driver() {
  const std::string vendors = variable("OCL_ICD_VENDORS").value_or("");
  std::error_code missing;
  const bool is_empty =
      std::filesystem::is_empty(vendors.empty() ? "/etc/OpenCL/vendors" : vendors, missing);
  return !(is_empty || missing) || !variable("OCL_ICD_FILENAMES").value_or("").empty();
}

Identity identity() {
  utsname names{};
  ::uname(&names);
  const passwd* account = ::getpwuid(::getuid());
  return {.system = names.sysname,
          .release = names.release,
          .processor = names.machine,
          .host = names.nodename,
          .user = account != nullptr ? account->pw_name : "",
          .home = account != nullptr ? account->pw_dir : ""};
}

}  // namespace ocellus::os
