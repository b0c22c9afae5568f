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

  /// Whether kernels can use it where it lies.
  bool is_direct() const { return rows == 1 && is_aligned; }
  int64_t end() const {
    return place.offset + static_cast<int64_t>((rows - 1) * pitch + row_bytes);
  }
};

}  // namespace opencl
}  // namespace ocellus
