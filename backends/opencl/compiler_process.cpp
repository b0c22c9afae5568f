#include "backends/compiler_process.h"

#include <array>

#include "backends/opencl/check/comparison.h"
#include "backends/opencl/check/contest.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/driver/process/start.h"
#include "backends/opencl/driver/process/worker.h"

namespace ocellus {

void serve_if_compiler(int argc, char** argv) {
  if (argc != 4 || argv[0] != opencl::kCompilerName)
    return opencl::start_compilers_from_own_program();
  const std::array tasks = {&opencl::Context::kBuildTask, &opencl::kProbeTask,
                            &opencl::kBandwidthTask, &opencl::kCheckTask, &opencl::kContestTask};
  opencl::serve_jobs({argv, 4}, tasks);
}

}  // namespace ocellus
