#include "runtime/media/sources/raw_frames.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "graph/base/fail.h"
#include "runtime/import/frames.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus::media {
namespace {

constexpr std::string_view kY4mSignature = "YUV4MPEG2";
constexpr std::string_view kY4mFrameMark = "FRAME";

/// 0 unless it is a positive number.
int parse_positive(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::max(number, 0) : 0;
}

/// Of "30000:1001".
AVRational parse_ratio(std::string_view text) {
  const size_t colon = text.find(':');
  const AVRational ratio = {parse_positive(text.substr(0, colon)),
                            parse_positive(text.substr(colon + 1))};
  return colon != text.npos && ratio.num > 0 && ratio.den > 0 ? ratio : AVRational{0, 1};
}

/// With its line feed, unless the stream ends first.
std::string peek_line(ByteStream& stream) {
  constexpr size_t kMaxLine = 4096;
  for (size_t length = 1; length <= kMaxLine; ++length) {
    const std::string_view line = stream.peek(length);
    if (line.size() < length || line.back() == '\n') return std::string(line);
  }
  fail(ErrorCode::Io, "a Y4M header is longer than {} bytes", kMaxLine);
}

void take_line(ByteStream& stream, std::string line) {
  stream.read(std::as_writable_bytes(std::span(line)));
}

/// Views of a frame whose planes lie one after another.
std::vector<TensorView> dense_planes(PixelFormat format, FrameSize size, const std::byte* memory) {
  std::vector<TensorView> planes;
  for (const Shape& shape : plane_shapes(format, size)) {
    planes.emplace_back(DataType::U8, memory, shape);
    memory += element_count(shape);
  }
  return planes;
}

size_t frame_bytes(PixelFormat format, FrameSize size) {
  size_t bytes = 0;
  for (const Shape& plane : plane_shapes(format, size)) bytes += element_count(plane);
  return bytes;
}

class RawFrames {
 public:
  RawFrames(Reading& reading, ByteStream& stream, const RawFormat& format)
      : reading_(reading),
        stream_(stream),
        format_(format),
        bytes_(frame_bytes(format.pixels, format.size)),
        rate_(reading.rate_or(format.rate)),
        source_(choose_colours(format.pixels, format.size,
                               {.range = format.range, .is_video = format.is_y4m},
                               reading.options)) {}

  /// A file's large frames are read side by side, since one thread copies them more slowly than a
  /// GPU takes them.
  void read() {
    constexpr size_t kLeastBytesForThread = 1 << 20;
    constexpr size_t kReadsAtOnce = 5;
    const bool is_parallel = stream_.size() && bytes_ >= kLeastBytesForThread;
    reading_.tell_taps({.aspect = format_.aspect, .rate = rate_, .time_base = av_inv_q(rate_)});
    reading_.put_in_order(is_parallel ? kReadsAtOnce : 1, [&] {
      return start(is_parallel ? std::launch::async : std::launch::deferred);
    });
  }

 private:
  std::future<Frame> start(std::launch launch) {
    while (take_frame_header()) {
      reading_.feed.check_open();
      const int64_t number = frames_++;
      const int64_t position = stream_.position();
      if (stream_.size()) {
        check_whole(number, std::clamp<int64_t>(*stream_.size() - position, 0, bytes_));
        stream_.seek(position + static_cast<int64_t>(bytes_));
      }
      reading_.end = {frames_, seconds_of(frames_, rate_)};
      if (number % reading_.options.every == 0)
        return std::async(launch, &RawFrames::read_frame, this, number, position);
      if (!stream_.size()) read_frame(number, position);
    }
    return {};
  }

  /// False at the end.
  bool take_frame_header() {
    if (!format_.is_y4m)
      return stream_.size() ? stream_.position() < *stream_.size() : !stream_.peek(1).empty();
    const std::string line = peek_line(stream_);
    if (line.empty()) return false;
    if (line.back() != '\n')
      fail(ErrorCode::Io, "the stream ends inside frame {}, in its header", frames_);
    if (!line.starts_with(kY4mFrameMark))
      fail(ErrorCode::Io, "frame {} does not start with FRAME", frames_);
    take_line(stream_, line);
    return true;
  }

  Frame read_frame(int64_t number, int64_t position) const {
    const std::shared_ptr<std::byte> memory = reading_.raw_buffers.take(bytes_);
    const std::span whole(memory.get(), bytes_);
    check_whole(number, stream_.size() ? stream_.read_at(position, whole) : stream_.read(whole));
    return {dense_planes(format_.pixels, format_.size, memory.get()), source_, memory, number,
            seconds_of(number, rate_)};
  }

  void check_whole(int64_t number, size_t bytes) const {
    if (bytes == bytes_) return;
    fail(ErrorCode::Io, "the stream ends inside frame {}, after {} of its {} bytes", number, bytes,
         bytes_);
  }

  Reading& reading_;
  ByteStream& stream_;
  const RawFormat format_;
  const size_t bytes_;
  const AVRational rate_;
  const FrameSource source_;
  int64_t frames_ = 0;
};

}  // namespace

bool starts_as_y4m(ByteStream& stream) {
  return stream.peek(kY4mSignature.size()) == kY4mSignature;
}

std::optional<RawFormat> take_y4m_header(ByteStream& stream) {
  const std::string line = peek_line(stream);
  if (!line.ends_with('\n')) fail(ErrorCode::Io, "the stream ends inside its Y4M header");
  RawFormat format{.is_y4m = true};
  bool is_plain = true;
  std::istringstream words(line.substr(kY4mSignature.size()));
  for (std::string word; words >> word;) {
    const std::string value = word.substr(1);
    if (word[0] == 'W') format.size.width = parse_positive(value);
    if (word[0] == 'H') format.size.height = parse_positive(value);
    if (word[0] == 'F') format.rate = parse_ratio(value);
    if (word[0] == 'A') format.aspect = parse_ratio(value);
    if (word == "XCOLORRANGE=FULL") format.range = YuvRange::Full;
    if (word == "XCOLORRANGE=LIMITED") format.range = YuvRange::Limited;
    if (word == "Cmono") format.pixels = PixelFormat::Grey;
    if (word[0] == 'C') {
      is_plain = value == "mono" || value == "420" || value == "420jpeg" || value == "420mpeg2" ||
                 value == "420paldv";
    }
  }
  if (format.size.width == 0 || format.size.height == 0)
    fail(ErrorCode::Io, "the Y4M header has no valid frame size");
  check_picture_size(format.size.height, format.size.width);
  if (!is_plain) return std::nullopt;
  take_line(stream, line);
  return format;
}

Reader open_raw_frames(Reading& reading, std::shared_ptr<ByteStream> stream,
                       const RawFormat& format) {
  if (stream->size()) {
    const size_t header = format.is_y4m ? kY4mFrameMark.size() + 1 : 0;
    reading.frame_count = (*stream->size() - stream->position()) /
                          static_cast<int64_t>(header + frame_bytes(format.pixels, format.size));
  }
  return [&reading, stream = std::move(stream), format] {
    RawFrames(reading, *stream, format).read();
  };
}

}  // namespace ocellus::media
