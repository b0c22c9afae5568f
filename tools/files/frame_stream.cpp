#include "tools/files/frame_stream.h"

#include <sys/stat.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <sstream>

#include "graph/fail.h"
#include "tools/files/tensor_files.h"

namespace ocellus {
namespace {

constexpr std::string_view kSignature = "YUV4MPEG2";
constexpr std::string_view kFrameMark = "FRAME";
constexpr size_t kMaxLine = 4096;

FrameStream::File open_stream(const std::string& path) {
  if (path == "-") return {stdin, [](std::FILE*) { return 0; }};
  FrameStream::File file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) fail(ErrorCode::Io, "cannot open the file: {}", std::strerror(errno));
  return file;
}

/// 0 unless it is a positive number.
int64_t parse_side(std::string_view text) {
  int side = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), side);
  return error == std::errc() && end == text.data() + text.size() ? std::max(side, 0) : 0;
}

StreamFormat parse_header(const std::string& line) {
  StreamFormat format;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    if (word[0] == 'W') format.size.width = parse_side(word.substr(1));
    if (word[0] == 'H') format.size.height = parse_side(word.substr(1));
    if (word == "XCOLORRANGE=FULL") format.range = YuvRange::Full;
    if (word == "XCOLORRANGE=LIMITED") format.range = YuvRange::Limited;
    if (word == "Cmono") {
      format.pixels = PixelFormat::Grey;
    } else if (word[0] == 'C' && word != "C420" && word != "C420jpeg" && word != "C420mpeg2" &&
               word != "C420paldv") {
      fail(ErrorCode::Unsupported,
           "Y4M of kind {} is not supported: use 8-bit 4:2:0, which is ffmpeg's -pix_fmt yuv420p",
           word.substr(1));
    }
  }
  require(format.size.width > 0 && format.size.height > 0, "the Y4M header has no valid frame size");
  return format;
}

}  // namespace

FrameStream::FrameStream(const std::string& path, const std::optional<StreamFormat>& raw)
    : FrameStream(open_stream(path), raw) {}

FrameStream::FrameStream(File file, const std::optional<StreamFormat>& raw) : file_(std::move(file)) {
  std::string start(kSignature.size(), '\0');
  start.resize(take(start.data(), start.size()));
  require(!start.empty(), "the stream is empty");
  is_y4m_ = start == kSignature;
  if (is_y4m_) {
    format_ = parse_header(take_line().value_or(""));
  } else if (raw) {
    format_ = *raw;
    unread_ = start;
  } else {
    fail(ErrorCode::InvalidInput,
         "there is no Y4M header, so say what the frames are, as in --source nv12 --frame-size 1920x1080");
  }
  check_picture_size(format_.size.height, format_.size.width);
  for (const Shape& plane : plane_shapes(format_.pixels, format_.size))
    frame_bytes_ += element_count(plane);
  struct stat status {};
  if (fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode))
    frame_count_ = status.st_size / (frame_bytes_ + (is_y4m_ ? kFrameMark.size() + 1 : 0));
}

size_t FrameStream::take(void* destination, size_t bytes) {
  const size_t early = unread_.copy(static_cast<char*>(destination), bytes);
  unread_.erase(0, early);
  const size_t late = std::fread(static_cast<char*>(destination) + early, 1, bytes - early, file_.get());
  if (std::ferror(file_.get()) != 0) fail(ErrorCode::Io, "cannot read: {}", std::strerror(errno));
  return early + late;
}

std::optional<std::string> FrameStream::take_line() {
  std::string line;
  for (char next = 0; take(&next, 1) == 1; line += next) {
    if (next == '\n') return line;
    require(line.size() < kMaxLine, "a Y4M header is longer than {} bytes", kMaxLine);
  }
  require(line.empty(), "the stream ends inside frame {}, in its header", frames_read_);
  return std::nullopt;
}

bool FrameStream::read(std::byte* frame) {
  if (is_y4m_) {
    const std::optional<std::string> line = take_line();
    if (!line) return false;
    require(line->starts_with(kFrameMark), "frame {} does not start with FRAME", frames_read_);
  }
  const size_t bytes = take(frame, frame_bytes_);
  if (bytes == 0 && !is_y4m_) return false;
  require(bytes == frame_bytes_, "the stream ends inside frame {}, after {} of its {} bytes",
          frames_read_, bytes, frame_bytes_);
  ++frames_read_;
  return true;
}

std::optional<FrameSize> parse_frame_size(std::string_view text) {
  const size_t cross = text.find('x');
  if (cross == std::string_view::npos) return std::nullopt;
  const FrameSize size = {parse_side(text.substr(0, cross)), parse_side(text.substr(cross + 1))};
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

}  // namespace ocellus
