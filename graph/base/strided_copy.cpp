// Copies a view with any strides into dense memory. The view is halved until a block of it stays in
// the cache on both sides, so a transposed picture is copied in squares, and any other in rows.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "graph/base/tensors.h"
#include "graph/base/thread_pool.h"

namespace ocellus {
namespace {

/// With its copy, a block fits in a level-1 cache of 32 KiB.
constexpr int64_t kCopyBlockBytes = 12 << 10;

/// Strides are in bytes.
struct CopyAxis {
  int64_t extent = 1;
  int64_t from = 0;
  int64_t to = 0;

  /// How far it reaches on the side where its elements lie closer together.
  int64_t reach() const { return (extent - 1) * std::min(std::abs(from) + 1, to); }
};

using CopyLine = void (*)(CopyAxis axis, size_t run, const std::byte* from, std::byte* to);

/// `kRun` is 0 if only `run` says the bytes. Otherwise the copy is a load and a store, and no call.
template <size_t kRun>
void copy_line(CopyAxis axis, size_t run, const std::byte* from, std::byte* to) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < axis.extent; ++i)
    std::memcpy(to + i * axis.to, from + i * axis.from, kRun != 0 ? kRun : run);
}

/// The sizes of elements, and of pixels with three or four channels.
CopyLine line_copier_for(size_t run) {
  switch (run) {
    case 1: return copy_line<1>;
    case 2: return copy_line<2>;
    case 3: return copy_line<3>;
    case 4: return copy_line<4>;
    case 6: return copy_line<6>;
    case 8: return copy_line<8>;
    case 12: return copy_line<12>;
    case 16: return copy_line<16>;
    default: return copy_line<0>;
  }
}

class StridedCopy {
 public:
  explicit StridedCopy(const TensorView& view) : run_(static_cast<int64_t>(size_of(view.type()))) {
    int64_t dense = run_;
    for (size_t axis = view.shape().size(); axis-- > 0;) {
      const CopyAxis own{view.shape()[axis], view.strides()[axis], dense};
      dense *= own.extent;
      if (own.extent == 1) continue;
      if (axes_.empty() && own.from == run_) {
        run_ = dense;
      } else if (!axes_.empty() && own.from == axes_.back().from * axes_.back().extent) {
        axes_.back().extent *= own.extent;
      } else {
        axes_.push_back(own);
      }
    }
    copy_line_ = line_copier_for(run_);
  }

  void copy(const std::byte* from, std::byte* to) {
    int64_t runs = 1;
    for (const CopyAxis& axis : axes_) runs *= axis.extent;
    if (runs == 1 || runs * run_ <= kCopyBlockBytes)
      return copy_block(axes_.size(), line_of_block(), from, to);
    CopyAxis& axis = *std::ranges::max_element(axes_, {}, &CopyAxis::reach);
    const int64_t whole = axis.extent;
    const int64_t half = whole / 2;
    axis.extent = half;
    copy(from, to);
    axis.extent = whole - half;
    copy(from + half * axis.from, to + half * axis.to);
    axis.extent = whole;
  }

 private:
  /// The axis of the innermost loop: the innermost one that is long enough to pay for a call.
  size_t line_of_block() const {
    constexpr int64_t kLongEnough = 32;
    const auto length = [](const CopyAxis& axis) { return std::min(axis.extent, +kLongEnough); };
    return std::ranges::max_element(axes_, {}, length) - axes_.begin();
  }

  /// Loops over the first `count` axes.
  void copy_block(size_t count, size_t line, const std::byte* from, std::byte* to) const {
    if (count == 0) return copy_line_(axes_[line], run_, from, to);
    const CopyAxis axis = count - 1 == line ? CopyAxis() : axes_[count - 1];
    for (int64_t i = 0; i < axis.extent; ++i)
      copy_block(count - 1, line, from + i * axis.from, to + i * axis.to);
  }

  int64_t run_;                 ///< Bytes that lie together on both sides.
  std::vector<CopyAxis> axes_;  ///< Innermost first. A view that has strides has at least one.
  CopyLine copy_line_;
};

void copy_on_one_thread(const TensorView& view, std::byte* destination) {
  const auto* source = static_cast<const std::byte*>(view.data());
  if (view.strides().empty()) {
    std::memcpy(destination, source, view.bytes().size());
  } else {
    StridedCopy(view).copy(source, destination);
  }
}

}  // namespace

void copy_densely(const TensorView& view, std::byte* destination) {
  // Copying this takes about as long as waking a thread.
  constexpr int64_t kPartBytes = 512 << 10;
  constexpr int64_t kLeastParts = 3;
  const auto bytes = static_cast<int64_t>(view.size() * size_of(view.type()));
  if (bytes == 0) return;
  if (bytes < kLeastParts * kPartBytes) return copy_on_one_thread(view, destination);
  const TensorView whole = view.strides().empty() ? TensorView(view.type(), view.data(),
                                                               {static_cast<int64_t>(view.size())})
                                                  : view;
  const auto axis = std::ranges::find_if(whole.shape(), [](int64_t extent) { return extent > 1; }) -
                    whole.shape().begin();
  const int64_t rows = whole.shape()[axis];
  const int64_t stride = whole.strides().empty() ? bytes / rows : whole.strides()[axis];
  const int64_t parts = std::min(bytes / kPartBytes, rows);
  parallel_for(parts, std::min(parts / 2 + 1, kMostThreadsForMemory), [&](size_t number) {
    const int64_t first = rows * static_cast<int64_t>(number) / parts;
    Shape shape = whole.shape();
    shape[axis] = rows * static_cast<int64_t>(number + 1) / parts - first;
    const std::byte* source = static_cast<const std::byte*>(whole.data()) + first * stride;
    copy_on_one_thread({whole.type(), source, shape, whole.strides()},
                       destination + first * (bytes / rows));
  });
}

}  // namespace ocellus
