// A compiler process's own side of its jobs.
#pragma once

#include <span>

#include "backends/opencl/driver/process/task.h"

namespace ocellus::opencl {

/// Takes the arguments that start.h describes, and runs jobs until its parent has no more.
[[noreturn]] void serve_jobs(std::span<char* const> arguments, std::span<const Task* const> tasks);

}  // namespace ocellus::opencl
