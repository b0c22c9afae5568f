// What the handles of <ocellus/opencl.h> hold.
#pragma once

#include "backends/backend.h"
#include "backends/opencl/driver/api.h"

namespace ocellus {

class DeviceQueue {
 public:
  cl::CommandQueue handle;
};

namespace opencl {

struct Place {
  cl::Buffer buffer;
  int64_t offset = 0;

  bool operator==(const Place& other) const {
    return buffer() == other.buffer() && offset == other.offset;
  }
};

/// A tensor as `rows` runs of `row_bytes`, which start `pitch` bytes apart.
struct BufferMemory : DeviceMemory {
  ~BufferMemory() override;

  Place place;
  cl_context context = nullptr;
  size_t rows = 1;
  size_t row_bytes = 0;
  size_t pitch = 0;
  bool is_aligned = true;
  /// What kernels may do with it.
  bool is_readable = true;
  bool is_writable = true;
  /// If `place` is in a sub-buffer: the whole buffer, and where that part starts in it.
  cl_mem parent = nullptr;
  int64_t origin = 0;

  /// Whether kernels can use it where it lies. They may read an output again.
  bool is_direct(bool is_output) const {
    return rows == 1 && is_aligned && is_readable && (is_writable || !is_output);
  }
  bool overlaps(const BufferMemory& other) const;
};

}  // namespace opencl
}  // namespace ocellus
