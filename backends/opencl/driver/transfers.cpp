#include "backends/opencl/driver/transfers.h"

namespace ocellus::opencl {
namespace {

using Corner = cl::array<cl::size_type, 3>;

Corner corner_of(const Place& place) { return {static_cast<size_t>(place.offset), 0, 0}; }
Corner rectangle_of(const BufferMemory& memory) { return {memory.row_bytes, memory.rows, 1}; }

}  // namespace

void upload(Context& context, const TensorView& from, const DeviceTensor& to) {
  if (from.size() == 0) return;
  const Tensor dense = from.strides().empty() ? borrow(from) : Tensor(from);
  const BufferMemory& memory = context.memory_of(to);
  ++context.tally().uploads;
  check(context.queue().enqueueWriteBufferRect(
            memory.place.buffer, CL_TRUE, corner_of(memory.place), Corner{}, rectangle_of(memory),
            memory.pitch, 0, 0, 0, dense.data()),
        "upload a tensor");
}

Tensor download(Context& context, const DeviceTensor& tensor) {
  const NewTensor copy = allocate(tensor.type(), tensor.shape());
  if (copy.tensor.size() == 0) return copy.tensor;
  const BufferMemory& memory = context.memory_of(tensor);
  ++context.tally().downloads;
  context.count_wait();
  check(context.queue().enqueueReadBufferRect(memory.place.buffer, CL_TRUE, corner_of(memory.place),
                                              Corner{}, rectangle_of(memory), memory.pitch, 0, 0, 0,
                                              copy.data),
        "download a tensor");
  return copy.tensor;
}

void copy_rows(const cl::CommandQueue& queue, const Place& dense, const BufferMemory& other,
               bool is_into_dense) {
  if (other.row_bytes == 0) return;
  const Place& from = is_into_dense ? other.place : dense;
  const Place& to = is_into_dense ? dense : other.place;
  const auto pitch = [&](const Place& place) { return &place == &dense ? 0 : other.pitch; };
  check(
      other.rows == 1
          ? queue.enqueueCopyBuffer(from.buffer, to.buffer, from.offset, to.offset, other.row_bytes)
          : queue.enqueueCopyBufferRect(from.buffer, to.buffer, corner_of(from), corner_of(to),
                                        rectangle_of(other), pitch(from), 0, pitch(to), 0),
      "copy a tensor");
}

}  // namespace ocellus::opencl
