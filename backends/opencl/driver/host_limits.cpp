#include "backends/opencl/driver/host_limits.h"

#include "graph/base/fail.h"
#include "graph/base/system/environment.h"
#include "graph/base/system/file.h"
#include "graph/base/tensors.h"

namespace ocellus::opencl {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const Quirks& quirks) {
  if (const auto named = os::variable(quirks.setup.folder_variable)) return *named;
  // Unlike Ocellus, a driver takes that variable even if it is relative.
  fs::path caches = os::variable("XDG_CACHE_HOME").value_or("");
  if (caches.empty()) caches = os::cache_folder();
  return (caches.empty() ? "/tmp" : caches) / quirks.setup.folder_name;
}

}  // namespace

void check_driver_folder(const Quirks& quirks, std::int64_t bytes) {
  if (quirks.setup.folder_variable.empty()) return;
  const fs::path folder = folder_of(quirks);
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) error = os::check_writable(folder);
  if (!error && std::cmp_less(fs::space(folder, error).available, bytes))
    error = std::make_error_code(std::errc::no_space_on_device);
  if (error) {
    fail(ErrorCode::Io,
         "the OpenCL driver needs to write to its cache, {}: {}. Name another folder in {}",
         folder.string(), error.message(), quirks.setup.folder_variable);
  }
  if (os::forbids_code(folder)) {
    fail(ErrorCode::Io,
         "the OpenCL driver loads code from its cache, {}, which is mounted with noexec. Name "
         "another folder in {}",
         folder.string(), quirks.setup.folder_variable);
  }
}

void check_driver_settings() {
  for (const std::string_view variable : folder_variables()) {
    if (os::variable(variable) == "")
      fail(ErrorCode::Io, "{} is empty: name a folder in it, or unset it", variable);
  }
}

std::optional<Error> find_linker_problem(const Quirks& quirks) {
  if (quirks.setup.linker.empty() || os::is_on_search_path(quirks.setup.linker))
    return std::nullopt;
  const std::optional<std::string> path = os::variable("PATH");
  return Error(
      ErrorCode::Io,
      fmt::format(
          "the OpenCL driver needs the linker '{}' to compile kernels, and {}. Install binutils "
          "and put its folder, usually /usr/bin, in PATH, or use a cache that is filled",
          quirks.setup.linker,
          path ? fmt::format("PATH ({}) has none", *path) : "PATH is not set"));
}

}  // namespace ocellus::opencl
