#include "backends/in_host_memory.h"

#include <algorithm>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

struct HostMemory : DeviceMemory {
  explicit HostMemory(std::shared_ptr<std::byte> own) : bytes(std::move(own)) {}
  std::shared_ptr<std::byte> bytes;
};

const std::shared_ptr<std::byte>& host_bytes_of(const DeviceTensor& tensor) {
  auto* memory = dynamic_cast<HostMemory*>(&DeviceMemory::of(tensor));
  if (memory == nullptr)
    fail(ErrorCode::InvalidInput, "a session without an OpenCL device takes no cl_mem");
  return memory->bytes;
}

std::shared_ptr<std::byte> allocate_bytes(DataType type, const Shape& shape) {
  const NewTensor memory = allocate(type, shape);
  return {TensorAccess::owner(memory.tensor), memory.data};
}

}  // namespace

DeviceTensor BackendInHostMemory::allocate_tensor(DataType type, const Shape& shape) {
  return DeviceMemory::tensor(type, shape,
                              std::make_shared<HostMemory>(allocate_bytes(type, shape)));
}

DeviceTensor BackendInHostMemory::view(const DeviceTensor& whole, int64_t offset, DataType type,
                                       const Shape& shape) {
  const std::shared_ptr<std::byte>& bytes = host_bytes_of(whole);
  return DeviceMemory::part_of(
      whole, type, shape,
      std::make_shared<HostMemory>(std::shared_ptr<std::byte>(bytes, bytes.get() + offset)));
}

void BackendInHostMemory::upload(const TensorView& from, const DeviceTensor& to) {
  copy_densely(from, host_bytes_of(to).get());
}

Tensor BackendInHostMemory::download(const DeviceTensor& tensor) {
  return Tensor(elements_of(tensor));
}

void BackendInHostMemory::copy(const DeviceTensor& from, const DeviceTensor& to) {
  upload(elements_of(from), to);
}

std::shared_ptr<std::byte> BackendInHostMemory::allocate_pinned(size_t bytes) {
  return allocate_bytes(DataType::U8, {static_cast<int64_t>(bytes)});
}

TuneProgress BackendInHostMemory::tune(const std::vector<Plan>& /*plans*/,
                                       const TuneOptions& /*options*/) {
  fail(ErrorCode::Unsupported, "the {} backend has no kernels to tune", device().name);
}

TensorView elements_of(const Feed& feed) {
  if (const auto* view = std::get_if<TensorView>(&feed)) return *view;
  const auto& tensor = std::get<DeviceTensor>(feed);
  return {tensor.type(), host_bytes_of(tensor).get(), tensor.shape()};
}

HostOutput output_for(const Sink& sink, DataType type, const Shape& shape, OutputMemory& memory) {
  if (const auto* tensor = std::get_if<DeviceTensor>(&sink)) return {host_bytes_of(*tensor).get()};
  if (const auto* given = std::get_if<std::span<std::byte>>(&sink))
    return {given->data(), borrow({type, given->data(), shape})};
  const NewTensor fresh = memory.allocate(type, shape);
  return {fresh.data, fresh.tensor};
}

bool can_use_in_place(const TensorView& tensor,
                      std::span<const std::span<const std::byte>> written) {
  const auto start = reinterpret_cast<std::uintptr_t>(tensor.data());
  return tensor.strides().empty() && start % size_of(tensor.type()) == 0 &&
         std::ranges::none_of(written, [&](std::span<const std::byte> other) {
           const auto first = reinterpret_cast<std::uintptr_t>(other.data());
           return first < start + tensor.bytes().size() && start < first + other.size();
         });
}

}  // namespace ocellus
