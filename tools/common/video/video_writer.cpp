#include "tools/common/video/video_writer.h"

#include <sys/socket.h>
#include <unistd.h>

#include "graph/base/fail.h"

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

}  // namespace

VideoWriter::VideoWriter(const std::filesystem::path& path, const StreamFormat& format)
    : path_(path),
      unfinished_(path.string() + ".part"),
      process_(encoding_arguments(unfinished_, format), [this](const FfmpegLine& line) {
        if (line.is_error && error_.empty()) error_ = line.text;
      }) {}

void VideoWriter::give_up() {
  process_.wait();
  std::error_code ignored;
  std::filesystem::remove(unfinished_, ignored);
  has_frames_ = false;
  fail(ErrorCode::Io, "{}: FFmpeg cannot write it: {}", path_.string(), error_);
}

void VideoWriter::write(const Tensor& picture) {
  has_frames_ = true;
  for (std::span rest = picture.bytes(); !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(send(process_.channel(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) give_up();
    rest = rest.subspan(sent);
  }
}

void VideoWriter::finish() {
  const bool has_succeeded = process_.wait();
  std::error_code error;
  if (!has_frames_) {
    std::filesystem::remove(unfinished_, error);
    return;
  }
  if (!has_succeeded || !error_.empty()) give_up();
  std::filesystem::rename(unfinished_, path_, error);
  if (error) fail(ErrorCode::Io, "{}: cannot write it: {}", path_.string(), error.message());
}

}  // namespace ocellus::cli
