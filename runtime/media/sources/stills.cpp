#include "runtime/media/sources/stills.h"

#include <algorithm>
#include <map>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/pictures/heif.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/sources/cuts.h"
#include "runtime/media/sources/decoder.h"
#include "runtime/media/sources/demuxer.h"
#include "runtime/media/sources/planes.h"

namespace ocellus::media {
namespace {

class StillReader {
 public:
  StillReader(Bytes contents, const std::string& name)
      : name_(name), contents_(contents), bytes_(contents), demuxer_(bytes_, name) {}

  Tensor read() {
    if (is_heif(contents_)) return apply_heif_transforms(read_heif(), contents_);
    demuxer_.find_video();
    const AVStream& stream = demuxer_.video();
    av::Owned<AVFrame> frame = decode_first(stream);
    if (next_packet(stream)) {
      if (!demuxer_.is("gif")) fail(ErrorCode::Unsupported, "it is a video");
      warn_of_animation();
    }
    const int64_t orientation = orientation_of(*frame, orientation_of(stream));
    return turn_upright(converter_.to_picture(std::move(frame)), orientation);
  }

 private:
  void warn_of_animation() const {
    log_warning(fmt::format("{} is an animation, of which only the first frame is read", name_));
  }

  /// The other streams are such as a thumbnail, the alpha or the depth.
  Tensor read_heif() {
    const AVFormatContext& context = demuxer_.context();
#if LIBAVFORMAT_VERSION_MAJOR >= 61
    for (const AVStreamGroup* group : std::span(context.stream_groups, context.nb_stream_groups)) {
      if (group->type == AV_STREAM_GROUP_PARAMS_TILE_GRID &&
          (group->disposition & AV_DISPOSITION_DEFAULT) != 0)
        return join_tiles(*group);
    }
#endif
    const std::span streams(context.streams, context.nb_streams);
    if (streams.empty()) fail(ErrorCode::Io, "FFmpeg finds no picture in it");
    if (std::ranges::any_of(streams, [](const AVStream* stream) { return stream->nb_frames > 1; }))
      warn_of_animation();
    const auto primary = std::ranges::find_if(streams, [](const AVStream* stream) {
      return (stream->disposition & AV_DISPOSITION_DEFAULT) != 0;
    });
    return converter_.to_picture(decode_first(primary == streams.end() ? *streams[0] : **primary));
  }

#if LIBAVFORMAT_VERSION_MAJOR >= 61
  Tensor join_tiles(const AVStreamGroup& group) {
    const AVStreamGroupTileGrid& grid = *group.params.tile_grid;
    const NewTensor whole = allocate_picture(grid.height, grid.width);
    for (size_t i = 0; i < whole.tensor.size(); ++i)
      whole.as<std::uint8_t>()[i] = grid.background[i % 3];
    for (const auto& place : std::span(grid.offsets, grid.nb_tiles)) {
      if (place.idx >= group.nb_streams) fail(ErrorCode::Io, "a tile is missing");
      const Tensor tile = converter_.to_picture(decode_first(*group.streams[place.idx]));
      const int64_t left = int64_t{place.horizontal} - grid.horizontal_offset;
      const int64_t top = int64_t{place.vertical} - grid.vertical_offset;
      const int64_t width = tile.shape()[2];
      const int64_t first = std::max<int64_t>(left, 0);
      const int64_t columns = std::min<int64_t>(left + width, grid.width) - first;
      const int64_t end = std::min<int64_t>(top + tile.shape()[1], grid.height);
      for (int64_t y = std::max<int64_t>(top, 0); y < end && columns > 0; ++y) {
        std::copy_n(tile.bytes().data() + ((y - top) * width + first - left) * 3, columns * 3,
                    whole.data + (y * grid.width + first) * 3);
      }
    }
    return whole.tensor;
  }
#endif

  /// Null at the end. The first packet of each other stream is kept.
  av::Owned<AVPacket> next_packet(const AVStream& stream) {
    while (av::Owned<AVPacket> packet = demuxer_.read()) {
      if (packet->stream_index == stream.index) return packet;
      const int index = packet->stream_index;
      first_packets_.try_emplace(index, std::move(packet));
    }
    return nullptr;
  }

  av::Owned<AVFrame> decode_first(const AVStream& stream) {
    check_picture_size(stream.codecpar->height, stream.codecpar->width);
    av::Owned<AVPacket>& packet = first_packets_[stream.index];
    if (!packet) packet = next_packet(stream);
    if (!packet || (packet->flags & AV_PKT_FLAG_CORRUPT) != 0 || is_cut_inside(demuxer_, *packet))
      fail(ErrorCode::Io, "the file is cut short");
    Decoder decoder(stream, log_, 1, true);
    av::Owned<AVFrame> first;
    for (const AVPacket* each : std::array<const AVPacket*, 2>{packet.get(), nullptr}) {
      const int status = decoder.decode(each, [&](av::Owned<AVFrame> frame) {
        if (!first) first = std::move(frame);
      });
      av::check(status, "decode it");
    }
    // Some decoders only log that data is missing, and leave those rows as they were.
    if (const std::string errors = log_.take_errors(); !first || !errors.empty())
      fail(ErrorCode::Io, "FFmpeg cannot decode it: {}", errors.empty() ? "it is empty" : errors);
    return first;
  }

  av::Log log_;
  const av::Log::Scope scope_{log_};
  std::string name_;
  Bytes contents_;
  ByteStream bytes_;
  Demuxer demuxer_;
  FrameConverter converter_{{}, YuvMatrix::Bt601, 1};
  std::map<int, av::Owned<AVPacket>> first_packets_;
};

}  // namespace

Tensor decode_still(const MappedFile& file, const std::filesystem::path& path) {
  if (file.bytes.empty()) fail(ErrorCode::Io, "the file is empty");
  if (is_camera_raw(path))
    fail(ErrorCode::Unsupported, "a camera's raw picture is not read: convert it to PNG or JPEG");
  if (std::optional<Tensor> picture = decode_picture(file)) return *std::move(picture);
  try {
    return StillReader(file.bytes, path.string()).read();
  } catch (const Error& error) {
    if (LIBAVFORMAT_VERSION_MAJOR < 61 && is_heif(file.bytes) && !is_avif(file.bytes)) {
      fail(ErrorCode::Unsupported,
           "a HEIC picture needs FFmpeg 7 or later, as Ocellus's Python wheel has: use that, or "
           "convert it to PNG or JPEG");
    }
    fail(error.code(), "{}; if it is a picture, convert it to PNG or JPEG", error.what());
  }
}

}  // namespace ocellus::media
