#include <ocellus/media/frame.h>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/pictures/rgb.h"

namespace ocellus::media {

Frame as_frame(const TensorView& pixels, ChannelOrder order) {
  Shape shape = pixels.shape();
  Strides strides = pixels.strides().empty() ? row_major_strides(shape) : pixels.strides();
  if (shape.size() == 2) {
    shape.push_back(1);
    strides.push_back(1);
  }
  if (shape.size() == 3) {
    shape.insert(shape.begin(), 1);
    strides.insert(strides.begin(), 0);
  }
  if (pixels.type() != DataType::U8 || shape.size() != 4 || shape[0] != 1 || pixels.size() == 0 ||
      (shape[3] != 1 && shape[3] != 3 && shape[3] != 4)) {
    fail(ErrorCode::InvalidInput,
         "a picture is u8 [height, width, 3], with 1 channel for grey or 4 with alpha, not {} {}",
         name_of(pixels.type()), to_string(pixels.shape()));
  }
  check_picture_size(shape[1], shape[2]);
  shape[3] = std::min<int64_t>(shape[3], 3);
  const PixelFormat colour = order == ChannelOrder::Rgb ? PixelFormat::Rgb : PixelFormat::Bgr;
  return {.planes = {TensorView(DataType::U8, pixels.data(), shape, strides)},
          .source = {shape[3] == 1 ? PixelFormat::Grey : colour}};
}

Tensor to_rgb(const Frame& frame) {
  const Tensor pixels = rgb_pixels(frame).tensor;
  return {DataType::U8,
          {TensorAccess::owner(pixels), pixels.data()},
          {pixels.shape()[1], pixels.shape()[2], 3}};
}

void write_picture(const std::filesystem::path& path, const Frame& frame) {
  if (!is_picture_name(path))
    fail(ErrorCode::Unsupported, "{}: a picture is written as .png or .jpg", path.string());
  const bool stays_grey = frame.source == FrameSource{PixelFormat::Grey};
  (lower_case_extension(path) == ".png" ? write_png : write_jpeg)(
      path, stays_grey ? Tensor(frame.planes.at(0)) : rgb_pixels(frame).tensor);
}

bool is_picture_name(const std::filesystem::path& path) {
  const std::string extension = lower_case_extension(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

}  // namespace ocellus::media
