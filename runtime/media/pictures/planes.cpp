#include "runtime/media/pictures/planes.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/import/frames.h"

namespace ocellus::media {

void check_planes(const Frame& frame) {
  if (!frame.error.empty()) throw Error(ErrorCode::InvalidInput, frame.error);
  const bool has_size =
      !frame.planes.empty() && frame.planes[0].shape().size() == 4 && frame.planes[0].size() > 0;
  const auto fits = [](const TensorView& plane, const Shape& shape) {
    return plane.type() == DataType::U8 && plane.shape() == shape;
  };
  if (has_size &&
      std::ranges::equal(frame.planes, plane_shapes(frame.source.format, frame.size()), fits))
    return;
  std::string given;
  for (const TensorView& plane : frame.planes)
    given += fmt::format(" {} {}", name_of(plane.type()), to_string(plane.shape()));
  fail(ErrorCode::InvalidInput, "these are not the planes of one {} frame:{}",
       name_in(kPixelFormatNames, frame.source.format), given.empty() ? " none" : given);
}

}  // namespace ocellus::media
