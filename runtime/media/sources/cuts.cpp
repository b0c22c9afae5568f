#include "runtime/media/sources/cuts.h"

#include <algorithm>
#include <array>

namespace ocellus::media {
namespace {

/// Zeros past the end of the file.
std::string text_at(const ByteStream& file, std::int64_t position, size_t bytes) {
  std::string text(bytes, '\0');
  file.read_at(position, std::as_writable_bytes(std::span(text)));
  return text;
}

/// An AVI file is one or more chunks, each of which names its length.
bool ends_inside_riff_chunk(const ByteStream& file, std::int64_t size) {
  // A writer that cannot go back to fill in the length leaves this.
  constexpr std::int64_t kUnknown = 0xffffffff;
  std::int64_t end = 0;
  for (std::string head; (head = text_at(file, end, 8)).starts_with("RIFF");) {
    std::int64_t length = 0;
    for (int i = 7; i >= 4; --i) length = length << 8 | static_cast<unsigned char>(head[i]);
    if (length == kUnknown) return false;
    end += 8 + length;
  }
  return end > size;
}

/// Some programs pad the file after it.
bool lacks_gif_trailer(const ByteStream& file, std::int64_t size) {
  constexpr std::int64_t kTail = 64;
  const std::string tail = text_at(file, std::max<std::int64_t>(size - kTail, 0), kTail);
  const size_t last = tail.find_last_not_of(std::string_view("\0\r\n ", 4));
  return last != tail.npos && tail[last] != ';';
}

/// Its packets have one of three lengths, and start with a G. Other bytes may precede the first.
bool ends_inside_transport_packet(const ByteStream& file, std::int64_t size) {
  return std::ranges::none_of(std::array{188, 192, 204}, [&](int length) {
    return size % length == 0 || (size > length && text_at(file, size - length, 1) == "G");
  });
}

}  // namespace

bool is_cut_inside(const Demuxer& demuxer, const AVPacket& packet) {
  const AVIOContext* bytes = demuxer.context().pb;
  if (bytes == nullptr || bytes->eof_reached == 0) return false;
  // Bare JPEGs and a GIF's images have no lengths, but each has a marker at its end.
  const std::string_view data(reinterpret_cast<const char*>(packet.data), packet.size);
  if (demuxer.is("mjpeg") || demuxer.is("jpeg_pipe")) return data.rfind("\xff\xd9") == data.npos;
  if (const ByteStream* file = demuxer.file(); demuxer.is("gif") && lacks_its_end(demuxer, 0)) {
    // That marker is a zero, which is also common inside an image. It is trusted in a still one.
    const std::int64_t start = file->size().value_or(0) - packet.size;
    return !data.ends_with('\0') || (start > 0 && text_at(*file, start, data.size()) == data);
  }
  // A packet's position may be that of its header.
  constexpr int kLongestHeader = 64;
  return (packet.flags & AV_PKT_FLAG_CORRUPT) != 0 &&
         packet.pos + kLongestHeader + packet.size >= bytes->pos;
}

bool lacks_its_end(const Demuxer& demuxer, std::int64_t frames) {
  const ByteStream* file = demuxer.file();
  if (file == nullptr) return false;
  const std::int64_t size = file->size().value_or(0);
  AVStream& video = demuxer.video();
  if (demuxer.is("gif")) return lacks_gif_trailer(*file, size);
  if (demuxer.is("avi")) return frames < video.nb_frames && ends_inside_riff_chunk(*file, size);
  if (demuxer.is("mpegts")) return ends_inside_transport_packet(*file, size);
  const int count = av::avformat_index_get_entries_count(&video);
  if (count == 0) return false;
  const AVIndexEntry& last = *av::avformat_index_get_entry(&video, count - 1);
  return last.pos > size - last.size;
}

}  // namespace ocellus::media
