#include "backends/opencl/driver/process/start.h"

#include <fmt/core.h>

#include <atomic>

#include "backends/opencl/driver/embedded.h"
#include "graph/base/log.h"
#include "graph/base/system/libraries.h"

namespace ocellus::opencl {
namespace {

std::atomic<bool> is_own_compiler = false;

}  // namespace

void start_compilers_from_own_program() { is_own_compiler = true; }

std::unique_ptr<CompilerProcess> start_compiler(const std::string& platform) {
  const std::filesystem::path program =
      is_own_compiler ? os::own_program() : os::folder_of_module() / OCELLUS_COMPILER_FROM_MODULE;
  try {
    std::unique_ptr<CompilerProcess> process = CompilerProcess::start(
        program, std::string(kCompilerName), std::string(build_hash()), platform);
    log_info(fmt::format("compiler process {} is started", process->id()));
    return process;
  } catch (const std::system_error& error) {
    static std::atomic<bool> has_warned = false;
    if (!has_warned.exchange(true)) {
      log_warning(fmt::format("compiling will be slower, since {} cannot be started: {}",
                              program.string(), error.code().message()));
    }
    return nullptr;
  }
}

}  // namespace ocellus::opencl
