#pragma once

#include "backends/opencl/emit/kernel_tensors.h"
#include "backends/opencl/emit/source.h"

namespace ocellus::opencl {

/// A kernel while it is being written.
struct Draft {
  Draft(const Program& program, TensorId output) : tensors(program, output) {}

  void define(std::initializer_list<std::pair<std::string_view, int64_t>> constants);
  /// Defines GROUP_SIZE, PARAMETERS and TENSORS, and appends the .cl `files`, which may use every
  /// macro and function that has been written.
  Kernel finish(std::initializer_list<std::string_view> files, int64_t groups,
                std::string description);

  Source source;
  KernelTensors tensors;
  Needs needs;
};

}  // namespace ocellus::opencl
