#include "runtime/tensor_pool.h"

#include <algorithm>
#include <bit>

namespace ocellus {
namespace {

constexpr int64_t kLeastBlockBytes = 1024;
/// A block holds no tensor that is smaller by more than this factor.
constexpr int64_t kMostSlack = 4;

/// With up to an eighth to spare, so that a tensor that grows seldom needs another.
int64_t block_size_for(int64_t bytes) {
  return round_up(bytes,
                  static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes))) / 8);
}

Shape with_rows(int64_t count, std::span<const int64_t> row) {
  Shape shape = {count};
  shape.insert(shape.end(), row.begin(), row.end());
  return shape;
}

}  // namespace

DeviceTensor TensorPool::take(DataType type, const Shape& shape) {
  const int64_t bytes =
      std::max(element_count(shape) * static_cast<int64_t>(size_of(type)), kLeastBlockBytes);
  const auto find_free = [&](int64_t least, int64_t most) {
    const auto end = blocks_.upper_bound(most);
    const auto found = std::find_if(blocks_.lower_bound(least), end, [](const auto& block) {
      return !DeviceMemory::is_shared(block.second);
    });
    return found == end ? blocks_.end() : found;
  };
  auto block = find_free(bytes, kMostSlack * bytes);
  if (block == blocks_.end()) {
    // The tensor has probably outgrown this one.
    if (const auto smaller = find_free(bytes / kMostSlack, bytes); smaller != blocks_.end())
      blocks_.erase(smaller);
    const int64_t size =
        std::max(bytes, std::min(block_size_for(bytes), backend_.max_buffer_bytes()));
    block = blocks_.emplace(size, backend_.allocate_tensor(DataType::I64, {ceil_div(size, 8)}));
  }
  return backend_.view(block->second, 0, type, shape);
}

DeviceTensor Collection::part(int64_t first, int64_t count) const {
  const DeviceTensor& room = room_.value();
  const std::span<const int64_t> row = std::span(room.shape()).subspan(1);
  const int64_t offset =
      element_count(with_rows(first, row)) * static_cast<int64_t>(size_of(room.type()));
  return backend_.view(room, offset, room.type(), with_rows(count, row));
}

bool Collection::append(const Feed& from, int64_t count, DataType type, const Shape& row) {
  constexpr int64_t kFirstRoomBytes = 64 << 10;
  if (room_ &&
      (room_->type() != type || !std::ranges::equal(std::span(room_->shape()).subspan(1), row)))
    return false;
  if (!room_ || count_ + count > room_->shape()[0]) {
    const int64_t elements = std::max<int64_t>(element_count(row), 1);
    const int64_t bytes = elements * static_cast<int64_t>(size_of(type));
    const int64_t wanted = std::min({std::max(2 * count_, kFirstRoomBytes / bytes),
                                     kMaxElements / elements, backend_.max_buffer_bytes() / bytes});
    const DeviceTensor larger = pool_.take(type, with_rows(std::max(wanted, count_ + count), row));
    if (room_) backend_.copy(rows(), backend_.view(larger, 0, type, with_rows(count_, row)));
    room_ = larger;
  }
  const DeviceTensor to = part(count_, count);
  if (const auto* host = std::get_if<TensorView>(&from)) {
    backend_.upload(host->size() == static_cast<size_t>(element_count(to.shape()))
                        ? *host
                        : TensorView(type, host->data(), to.shape()),
                    to);
  } else if (const auto& source = std::get<DeviceTensor>(from); source.shape() == row) {
    backend_.copy(source, to);
  } else {
    backend_.copy(backend_.view(source, 0, type, to.shape()), to);
  }
  count_ += count;
  return true;
}

}  // namespace ocellus
