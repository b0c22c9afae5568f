// Copies of single tensors, in the order of the context's queue.
#pragma once

#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

// These two have finished with the host's memory when they return.
void upload(Context& context, const TensorView& from, const DeviceTensor& to);
Tensor download(Context& context, const DeviceTensor& tensor);

/// Between dense bytes and a tensor, which may have a pitch.
void copy_rows(const cl::CommandQueue& queue, const Place& dense, const BufferMemory& other,
               bool is_into_dense);

}  // namespace ocellus::opencl
