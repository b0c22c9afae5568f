// For applications with OpenCL work of their own. No other header of Ocellus includes OpenCL's.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <ocellus/device.h>

namespace ocellus::opencl {

/// For SessionOptions::queue. The session then uses that queue's context and device, and enqueues
/// its runs there, after whatever the application has. The queue must be in-order; it is retained.
std::shared_ptr<const DeviceQueue> use_queue(cl_command_queue queue);

/// A tensor in the application's buffer, from byte `offset`. The buffer is retained, and must
/// belong to the context of the session's queue.
///
/// Kernels use a dense tensor where it lies, if `offset` is a multiple of 64. Otherwise the device
/// copies it. Strides may leave a gap along one axis, such as a frame's rows.
DeviceTensor wrap(cl_mem buffer, DataType type, const Shape& shape, std::size_t offset = 0,
                  const Strides& strides = {});

}  // namespace ocellus::opencl
