#pragma once

#include "backends/opencl/emit/kernel.h"

namespace ocellus::opencl {

/// A kernel that some step of a chain runs.
struct ChainCase {
  int function = 0;  ///< Its number in the program, and the step's case.
  Needs needs;
  std::vector<DataType> tensors;
  size_t sizes = 0;  ///< On a GPU, one more follows them: its count of items.
};

/// The entry point "chain", which takes `buffers` buffers.
std::string chain_source(const std::vector<ChainCase>& cases, size_t buffers, const Target& target);

}  // namespace ocellus::opencl
