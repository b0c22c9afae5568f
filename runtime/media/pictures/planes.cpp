#include "runtime/media/pictures/planes.h"

#include "graph/base/fail.h"
#include "runtime/import/frames.h"

namespace ocellus::media {

void check_planes(const Frame& frame) {
  const auto refuse = [&](const std::string& cause) {
    fail(ErrorCode::InvalidInput, "not one {} frame: {}",
         name_in(kPixelFormatNames, frame.source.format), cause);
  };
  if (!frame.error.empty()) throw Error(ErrorCode::InvalidInput, frame.error);
  if (frame.planes.empty() || frame.planes[0].size() == 0) refuse("it has no pixels");
  if (frame.planes[0].shape().size() != 4)
    refuse("its plane is " + to_string(frame.planes[0].shape()) + ", not [1, H, W, C]");
  const std::vector<Shape> shapes = plane_shapes(frame.source.format, frame.size());
  if (shapes.size() != frame.planes.size())
    refuse(fmt::format("it has {} plane(s), not {}", frame.planes.size(), shapes.size()));
  for (size_t i = 0; i < shapes.size(); ++i) {
    const TensorView& plane = frame.planes[i];
    if (plane.type() == DataType::U8 && plane.shape() == shapes[i]) continue;
    refuse(fmt::format("plane {} is {} {}, not u8 {}", i, name_of(plane.type()),
                       to_string(plane.shape()), to_string(shapes[i])));
  }
  if (frame.source.format >= PixelFormat::Yuyv && frame.size().width % 2 != 0)
    refuse(fmt::format("packed YUV needs an even width, not {}", frame.size().width));
}

}  // namespace ocellus::media
