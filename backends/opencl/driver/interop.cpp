#include "backends/opencl/driver/interop.h"

#include <ocellus/opencl.h>

#include "backends/driver_life.h"
#include "graph/base/fail.h"
#include "graph/planner/memory.h"

namespace ocellus::opencl {

BufferMemory::~BufferMemory() {
  if (is_driver_gone()) place.buffer() = nullptr;
}

bool BufferMemory::overlaps(const BufferMemory& other) const {
  const auto whole = [](const BufferMemory& x) {
    return x.parent != nullptr ? x.parent : x.place.buffer();
  };
  const auto start = [](const BufferMemory& x) { return x.origin + x.place.offset; };
  const auto end = [&](const BufferMemory& x) {
    return start(x) + static_cast<int64_t>((x.rows - 1) * x.pitch + x.row_bytes);
  };
  return whole(*this) == whole(other) && start(*this) < end(other) && start(other) < end(*this);
}

std::shared_ptr<const DeviceQueue> use_queue(cl_command_queue queue) {
  if (queue == nullptr) fail(ErrorCode::InvalidInput, "the OpenCL queue is null");
  const cl::CommandQueue handle(queue, /*retainObject=*/true);
  if ((handle.getInfo<CL_QUEUE_PROPERTIES>() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
    fail(ErrorCode::InvalidInput, "the OpenCL queue must run its commands in order");
  watch_for_exit();
  return {new DeviceQueue{handle}, [](const DeviceQueue* own) {
            if (!is_driver_gone()) delete own;
          }};
}

DeviceTensor wrap(cl_mem buffer, DataType type, const Shape& shape, std::size_t offset,
                  const Strides& strides) {
  if (buffer == nullptr) fail(ErrorCode::InvalidInput, "the cl_mem is null");
  watch_for_exit();
  auto memory = std::make_shared<BufferMemory>();
  memory->place = {cl::Buffer(buffer, /*retainObject=*/true), static_cast<int64_t>(offset)};
  const cl::Buffer& handle = memory->place.buffer;
  if (handle.getInfo<CL_MEM_TYPE>() != CL_MEM_OBJECT_BUFFER)
    fail(ErrorCode::InvalidInput, "the cl_mem must be a buffer, not an image");
  memory->context = handle.getInfo<CL_MEM_CONTEXT>()();
  memory->parent = handle.getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>()();
  memory->origin = static_cast<int64_t>(handle.getInfo<CL_MEM_OFFSET>());
  memory->is_readable = (handle.getInfo<CL_MEM_FLAGS>() & CL_MEM_WRITE_ONLY) == 0;
  memory->is_writable = (handle.getInfo<CL_MEM_FLAGS>() & CL_MEM_READ_ONLY) == 0;
  memory->row_bytes = element_count(shape) * size_of(type);
  if (!essential_strides(type, shape, strides).empty()) {
    memory->row_bytes = size_of(type);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      const auto stride = static_cast<size_t>(std::max<int64_t>(strides[axis], 0));
      if (memory->rows == 1 && stride == memory->row_bytes) {
        memory->row_bytes *= shape[axis];
        continue;
      }
      if (memory->rows == 1) memory->pitch = stride;
      if (stride != memory->pitch * memory->rows || stride < memory->row_bytes ||
          stride > kMaxIndex) {
        fail(ErrorCode::InvalidInput, "strides {} of shape {} are not rows of one pitch",
             to_string(strides), to_string(shape));
      }
      memory->rows *= shape[axis];
    }
  }
  const size_t size = handle.getInfo<CL_MEM_SIZE>();
  const size_t span = (memory->rows - 1) * memory->pitch + memory->row_bytes;
  if (offset > size || span > size - offset) {
    fail(ErrorCode::InvalidInput, "{} {} needs {} bytes from offset {}, but the cl_mem has {}",
         name_of(type), to_string(shape), span, offset, size);
  }
  const auto host = reinterpret_cast<std::uintptr_t>(handle.getInfo<CL_MEM_HOST_PTR>());
  memory->is_aligned = offset % kPoolAlignment == 0 && host % kPoolAlignment == 0;
  return DeviceMemory::tensor(type, shape, std::move(memory));
}

}  // namespace ocellus::opencl
