// Runs a CustomCall by its function on the host, wherever its tensors lie.
#pragma once

#include "graph/interpreter/interpreter.h"
#include "graph/primitives/call_site.h"

namespace ocellus {

/// Offsets are in bytes.
struct CallMemory {
  size_t inputs = 0;  ///< How many the call has.
  std::function<void(size_t input, int64_t offset, std::span<std::byte> into)> read;
  std::function<void(int64_t offset, std::span<const std::byte> from)> write;
};

/// `numbers` are the call's, in the run under way. Any failure is an Error that names the node.
void call_function(const CallSite& site, const Shape& numbers, const CallMemory& memory);

/// The interpreter's driver. It throws if the operator has no function.
Step prepare_custom_call(Interpreter& interpreter, const CustomCall& call, TensorId output);

}  // namespace ocellus
