// Starts a compiler process: the program ocellus-compiler, as an os::WorkerProcess.
#pragma once

#include "graph/base/system/worker_process.h"

namespace ocellus::opencl {

using CompilerProcess = os::WorkerProcess;

/// Its first argument. The last, which is the fourth, is the name of the device's platform.
constexpr std::string_view kCompilerName = "ocellus-compiler";

/// From here on compiler processes are this program itself, in place of the one beside the library.
void start_compilers_from_own_program();

/// Null if the system refuses.
std::unique_ptr<CompilerProcess> start_compiler(const std::string& platform);

}  // namespace ocellus::opencl
