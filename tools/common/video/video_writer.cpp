#include "tools/common/video/video_writer.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus::cli {
namespace {

std::vector<std::string> encoding_arguments(const std::filesystem::path& path,
                                            const StreamFormat& format) {
  const std::string size = fmt::format("{}x{}", format.size.width, format.size.height);
  const std::string rate = fmt::format("{}/{}", format.rate.first, format.rate.second);
  // Players want 4:2:0, which needs even sides.
  const std::string filters =
      "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p";
  return {"-f",           "rawvideo",
          "-pix_fmt",     "rgb24",
          "-s",           size,
          "-framerate",   rate,
          "-i",           "pipe:0",
          "-vf",          filters,
          "-colorspace",  "bt709",
          "-color_range", "tv",
          "-preset",      "veryfast",
          "-f",           "mp4",
          "-y",           "file:" + path.string()};
}

/// By the nearest pixel.
Tensor letterboxed(const Tensor& picture, FrameSize size) {
  const int64_t height = picture.shape()[1];
  const int64_t width = picture.shape()[2];
  if (height == size.height && width == size.width) return picture;
  const int64_t rows = std::min(size.height, height * size.width / width);
  const int64_t columns = std::min(size.width, width * size.height / height);
  const NewTensor fitted = allocate_picture(size.height, size.width);
  std::fill_n(fitted.data, fitted.tensor.size(), std::byte{0});
  for (int64_t y = 0; y < rows; ++y) {
    const std::byte* from = &picture.bytes()[y * height / rows * width * 3];
    std::byte* to = fitted.data +
                    ((y + (size.height - rows) / 2) * size.width + (size.width - columns) / 2) * 3;
    for (int64_t x = 0; x < columns; ++x)
      std::copy_n(from + x * width / columns * 3, 3, to + x * 3);
  }
  return fitted.tensor;
}

}  // namespace

VideoWriter::VideoWriter(const std::filesystem::path& path, const StreamFormat& format)
    : path_(path),
      size_(format.size),
      file_(path),
      process_(encoding_arguments(file_.temporary(), format), [this](const FfmpegLine& line) {
        if (line.is_error && error_.empty()) error_ = line.text;
      }) {}

void VideoWriter::give_up() {
  process_.wait();
  has_frames_ = false;
  fail(ErrorCode::Io, "{}: FFmpeg cannot write it: {}", path_.string(), error_);
}

void VideoWriter::write(const Tensor& picture) {
  has_frames_ = true;
  if (!process_.send(letterboxed(picture, size_).bytes())) give_up();
}

void VideoWriter::finish() {
  const bool has_succeeded = process_.wait();
  if (!has_frames_) return;
  if (!has_succeeded || !error_.empty()) give_up();
  file_.commit();
}

}  // namespace ocellus::cli
