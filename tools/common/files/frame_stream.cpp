#include "tools/common/files/frame_stream.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <sstream>
#include <utility>

#include "graph/base/fail.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus {
namespace {

constexpr std::string_view kSignature = "YUV4MPEG2";
constexpr std::string_view kFrameMark = "FRAME";
constexpr size_t kMaxLine = 4096;
constexpr size_t kLeastBytesForThread = 1 << 20;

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
    if (const size_t colon = word.find(':'); word[0] == 'F' && colon != std::string::npos) {
      const std::pair rate(parse_side(word.substr(1, colon - 1)),
                           parse_side(word.substr(colon + 1)));
      if (rate.first > 0 && rate.second > 0) format.rate = rate;
    }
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
  require(format.size.width > 0 && format.size.height > 0,
          "the Y4M header has no valid frame size");
  return format;
}

}  // namespace

FrameStream::FrameStream(const std::string& path, const std::optional<StreamFormat>& raw)
    : FrameStream(open_stream(path), raw) {}

FrameStream::FrameStream(File file, const std::optional<StreamFormat>& raw,
                         std::function<void()> at_end, std::function<FrameSize(int64_t)> size_of)
    : at_end_(std::move(at_end)), size_of_(std::move(size_of)), file_(std::move(file)) {
  if (size_of_) {
    format_ = raw.value();
    set_size(format_.size);
    return;
  }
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
         "there is no Y4M header, so say what the frames are, as in --source nv12 --frame-size "
         "1920x1080");
  }
  set_size(format_.size);
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode))
    frame_count_ = status.st_size / (frame_bytes_ + (is_y4m_ ? kFrameMark.size() + 1 : 0));
}

void FrameStream::set_size(FrameSize size) {
  check_picture_size(size.height, size.width);
  format_.size = size;
  frame_bytes_ = 0;
  for (const Shape& plane : plane_shapes(format_.pixels, size))
    frame_bytes_ += element_count(plane);
}

void FrameStream::follow_size() {
  if (size_of_ && has_more(file_.get())) set_size(size_of_(frames_read_));
}

size_t FrameStream::take(void* destination, size_t bytes) {
  const size_t early = unread_.copy(static_cast<char*>(destination), bytes);
  unread_.erase(0, early);
  const size_t late =
      std::fread(static_cast<char*>(destination) + early, 1, bytes - early, file_.get());
  if (std::ferror(file_.get()) != 0) fail(ErrorCode::Io, "cannot read: {}", std::strerror(errno));
  if (early + late < bytes && at_end_) at_end_();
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

bool FrameStream::take_frame_header() {
  if (!is_y4m_) return true;
  const std::optional<std::string> line = take_line();
  require(!line || line->starts_with(kFrameMark), "frame {} does not start with FRAME",
          frames_read_);
  return line.has_value();
}

bool FrameStream::is_whole(int64_t number, size_t bytes) const {
  if (bytes == 0 && !is_y4m_) return false;
  require(bytes == frame_bytes_, "the stream ends inside frame {}, after {} of its {} bytes",
          number, bytes, frame_bytes_);
  return true;
}

bool FrameStream::read(std::byte* frame) {
  return take_frame_header() && is_whole(frames_read_++, take(frame, frame_bytes_));
}

std::future<bool> FrameStream::read_ahead(std::byte* frame) {
  if (!frame_count_ || frame_bytes_ < kLeastBytesForThread)
    return std::async(std::launch::deferred, &FrameStream::read, this, frame);
  try {
    if (!take_frame_header()) return std::async(std::launch::deferred, [] { return false; });
  } catch (const Error& error) {
    return std::async(std::launch::deferred, [error]() -> bool { throw error; });
  }
  const off_t start = ftello(file_.get()) - std::ssize(std::exchange(unread_, {}));
  fseeko(file_.get(), start + static_cast<off_t>(frame_bytes_), SEEK_SET);
  return std::async(std::launch::async, [this, frame, start, number = frames_read_++] {
    size_t bytes = 0;
    for (ssize_t part = 1; part > 0 && bytes < frame_bytes_; bytes += part) {
      part = pread(fileno(file_.get()), frame + bytes, frame_bytes_ - bytes,
                   start + static_cast<off_t>(bytes));
      if (part < 0) fail(ErrorCode::Io, "cannot read: {}", std::generic_category().message(errno));
    }
    return is_whole(number, bytes);
  });
}

bool has_more(std::FILE* file) { return std::ungetc(std::getc(file), file) != EOF; }

std::optional<FrameSize> parse_frame_size(std::string_view text) {
  const size_t cross = text.find('x');
  if (cross == std::string_view::npos) return std::nullopt;
  const FrameSize size = {parse_side(text.substr(0, cross)), parse_side(text.substr(cross + 1))};
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

}  // namespace ocellus
