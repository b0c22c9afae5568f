#include "backends/opencl/driver/loader.h"

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/libraries.h"

namespace ocellus::opencl {
namespace {

/// It stays open, since a driver's threads last as long as the process.
void* open_loader() {
  for (const char* file : os::opencl_loader_files()) {
    std::string why;
    if (void* library = os::open_library(file, why)) return library;
    log_info(fmt::format("an OpenCL loader cannot be opened: {}", why));
  }
  return nullptr;
}

void* look_up_function(const char* name) {
  // As if Ocellus were linked: the application's own loader, or a preloaded tool, comes first.
  if (void* function = os::find_global_symbol(name)) return function;
  static void* const loader = open_loader();
  return loader != nullptr ? os::find_symbol(loader, name) : nullptr;
}

}  // namespace

bool has_loader() { return look_up_function("clGetPlatformIDs") != nullptr; }

void* find_function(const char* name) {
  if (void* function = look_up_function(name)) return function;
  fail(ErrorCode::Device, "no OpenCL loader has {}: install one for OpenCL 1.2 or later", name);
}

}  // namespace ocellus::opencl
