// A sparse tensor is a tree with a level for each axis, in the order given. An axis may be split
// into blocks, whose inner part is a further level. A compressed level lists the children it has.
#include <algorithm>

#include "graph/base/fail.h"
#include "graph/import/tflite/file.h"

namespace ocellus::tflite {
namespace {

Shape read_positions(Positions kind, const void* stored) {
  if (stored == nullptr) return {};
  if (kind == Positions::Int32s) return to_list(static_cast<const Int32s*>(stored)->values());
  if (kind == Positions::Uint16s) return to_list(static_cast<const Uint16s*>(stored)->values());
  return kind == Positions::Uint8s ? to_list(static_cast<const Uint8s*>(stored)->values())
                                   : Shape();
}

int64_t checked(const Shape& list, int64_t position) {
  require(position >= 0 && position < std::ssize(list), "its sparse form is damaged");
  return list[position];
}

}  // namespace

ocellus::Tensor densify(const Sparsity& sparsity, DataType type, const Shape& shape, Bytes values) {
  const int64_t count = element_count(shape);
  const Shape order = to_list(sparsity.order());
  const Shape blocked = to_list(sparsity.blocked_axes());
  require(sparsity.levels() != nullptr && sparsity.levels()->size() == order.size() &&
              order.size() == shape.size() + blocked.size(),
          "its sparse form is damaged");
  Shape strides = row_major_strides(shape);
  for (const int64_t axis : blocked) strides.push_back(checked(strides, axis));
  for (size_t level = 0; level < order.size(); ++level) {
    if (order[level] < std::ssize(shape)) continue;
    int64_t& outer = strides[checked(blocked, order[level] - std::ssize(shape))];
    outer = element_count({outer, sparsity.levels()->Get(level)->dense_size()});
  }

  // The offset of each node of the level at hand.
  Shape offsets = {0};
  for (size_t depth = 0; depth < order.size(); ++depth) {
    const SparseLevel& level = *sparsity.levels()->Get(depth);
    const Shape segments = read_positions(level.segments_type(), level.segments());
    const Shape indices = read_positions(level.indices_type(), level.indices());
    const bool listed = level.is_compressed();
    Shape children;
    for (int64_t node = 0; node < std::ssize(offsets); ++node) {
      const int64_t end = listed ? checked(segments, node + 1) : level.dense_size();
      for (int64_t i = listed ? checked(segments, node) : 0; i < end; ++i) {
        children.push_back(offsets[node] +
                           (listed ? checked(indices, i) : i) * checked(strides, order[depth]));
        require(children.back() >= 0 && children.back() < count && std::ssize(children) <= count,
                "its sparse form is damaged");
      }
    }
    offsets = std::move(children);
  }

  const size_t width = size_of(type);
  require(values.size() >= offsets.size() * width, "its sparse form is cut short");
  const NewTensor dense = allocate(type, shape);
  std::fill_n(dense.data, count * width, std::byte{0});
  for (size_t i = 0; i < offsets.size(); ++i)
    std::ranges::copy(values.subspan(i * width, width), dense.data + offsets[i] * width);
  return dense.tensor;
}

}  // namespace ocellus::tflite
