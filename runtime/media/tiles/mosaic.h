// Cuts tensors along one axis, and puts the parts together.
#pragma once

#include "graph/base/tensors.h"

namespace ocellus::media {

/// `count` positions of `axis`, from `first`. It is a view, unless it reaches past the end: there
/// the last `repeated` positions come again and again.
TensorView cut_along(const TensorView& whole, size_t axis, int64_t first, int64_t count,
                     int64_t repeated);

/// In positions of a part along the axis.
struct Joint {
  int64_t place = 0;  ///< Where the part starts in the whole.
  int64_t skipped = 0;
  int64_t blended = 0;  ///< After those, the positions over which it takes over from what is there.
};

/// Writes as much of `part` as `whole` has room for. They differ only along `axis`.
void paste_along(const NewTensor& whole, const Tensor& part, size_t axis, const Joint& joint);

}  // namespace ocellus::media
