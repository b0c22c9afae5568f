#include "runtime/media/tiles/mosaic.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ocellus::media {
namespace {

/// A dense tensor as [outer, an axis, inner].
struct AroundAxis {
  AroundAxis(const TensorView& tensor, size_t axis) : extent(tensor.shape()[axis]) {
    for (size_t i = 0; i < tensor.shape().size(); ++i) {
      if (i != axis) (i < axis ? outer : inner) *= tensor.shape()[i];
    }
    bytes = inner * static_cast<int64_t>(size_of(tensor.type()));
  }
  int64_t offset(int64_t line, int64_t position) const {
    return (line * extent + position) * bytes;
  }

  int64_t outer = 1;
  int64_t extent;
  int64_t inner = 1;
  int64_t bytes = 0;  ///< Of one position.
};

template <class T>
void blend_elements(T* old, const T* fresh, int64_t count, double weight) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<T, Half>) {
      old[i] = to_half(to_float(old[i]) * (1 - weight) + to_float(fresh[i]) * weight);
    } else {
      const double mixed =
          static_cast<double>(old[i]) * (1 - weight) + static_cast<double>(fresh[i]) * weight;
      old[i] = static_cast<T>(std::is_floating_point_v<T> ? mixed : std::round(mixed));
    }
  }
}

}  // namespace

TensorView cut_along(const TensorView& whole, size_t axis, int64_t first, int64_t count,
                     int64_t repeated) {
  Strides strides = whole.strides();
  if (strides.empty()) {
    strides = row_major_strides(whole.shape());
    for (int64_t& stride : strides) stride *= static_cast<int64_t>(size_of(whole.type()));
  }
  Shape shape = whole.shape();
  const int64_t inside = shape[axis] = std::min(count, shape[axis] - first);
  const auto* start = static_cast<const std::byte*>(whole.data()) + first * strides[axis];
  TensorView view(whole.type(), start, shape, strides);
  if (inside == count) return view;

  const Tensor dense(view);
  shape[axis] = count;
  const NewTensor padded = allocate(whole.type(), shape);
  paste_along(padded, dense, axis, {});
  const AroundAxis to(padded.tensor, axis);
  for (int64_t line = 0; line < to.outer; ++line) {
    for (int64_t i = inside; i < count; ++i) {
      std::memcpy(padded.data + to.offset(line, i),
                  padded.data + to.offset(line, i - std::min(repeated, inside)), to.bytes);
    }
  }
  return padded.tensor;
}

void paste_along(const NewTensor& whole, const Tensor& part, size_t axis, const Joint& joint) {
  const AroundAxis from(part, axis);
  const AroundAxis to(whole.tensor, axis);
  const int64_t end = std::min(from.extent, to.extent - joint.place);
  const int64_t copied = std::min(joint.skipped + joint.blended, end);
  for (int64_t line = 0; line < from.outer; ++line) {
    const auto source = [&](int64_t i) { return part.bytes().data() + from.offset(line, i); };
    const auto target = [&](int64_t i) { return whole.data + to.offset(line, joint.place + i); };
    for (int64_t i = joint.skipped; i < copied; ++i) {
      const double weight =
          (static_cast<double>(i - joint.skipped) + 0.5) / static_cast<double>(joint.blended);
      visit_type(part.type(), [&]<class T>(T) {
        blend_elements(reinterpret_cast<T*>(target(i)), reinterpret_cast<const T*>(source(i)),
                       from.inner, weight);
      });
    }
    if (copied < end) std::memcpy(target(copied), source(copied), (end - copied) * from.bytes);
  }
}

}  // namespace ocellus::media
