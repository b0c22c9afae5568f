#include "runtime/media/sources/planes.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/base/fail.h"
#include "runtime/import/frames.h"
#include "runtime/media/ffmpeg/log.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/sources/colours.h"
#include "runtime/media/sources/tone_map.h"

namespace ocellus::media {
namespace {

int64_t orientation_by_matrix(const std::uint8_t* data, size_t bytes) {
  std::array<std::int32_t, 9> matrix{};
  if (data == nullptr || bytes < sizeof matrix) return 1;
  std::memcpy(matrix.data(), data, sizeof matrix);
  // The point (x, y) is shown at (a x + c y, b x + d y).
  const double a = matrix[0];
  const double b = matrix[1];
  const double c = matrix[3];
  const double d = matrix[4];
  if (std::abs(b) + std::abs(c) > std::abs(a) + std::abs(d))
    return c < 0 ? (b < 0 ? 7 : 6) : (b < 0 ? 8 : 5);
  return d < 0 ? (a < 0 ? 3 : 4) : (a < 0 ? 2 : 1);
}

/// The formats of JPEG differ from these only in their range.
AVPixelFormat layout_of(const AVFrame& frame) {
  switch (frame.format) {
    case AV_PIX_FMT_YUVJ411P: return AV_PIX_FMT_YUV411P;
    case AV_PIX_FMT_YUVJ420P: return AV_PIX_FMT_YUV420P;
    case AV_PIX_FMT_YUVJ422P: return AV_PIX_FMT_YUV422P;
    case AV_PIX_FMT_YUVJ440P: return AV_PIX_FMT_YUV440P;
    case AV_PIX_FMT_YUVJ444P: return AV_PIX_FMT_YUV444P;
    default: return static_cast<AVPixelFormat>(frame.format);
  }
}

/// Of our formats, the one that loses least: RGB, grey or I420.
PixelFormat nearest_format(const AVFrame& frame) {
  const AVPixFmtDescriptor& layout = *av::av_pix_fmt_desc_get(layout_of(frame));
  const bool holds_rgb = (layout.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0 ||
                         std::string_view(layout.name).starts_with("xyz");
  return holds_rgb                   ? PixelFormat::Rgb
         : layout.nb_components <= 2 ? PixelFormat::Grey
                                     : PixelFormat::I420;
}

/// If its planes can go out as they are.
std::optional<PixelFormat> own_format(const AVFrame& frame, int64_t orientation) {
  const auto found = std::ranges::find(av::kPixelFormats, layout_of(frame));
  if (found == av::kPixelFormats.end() || frame.linesize[0] < 0) return std::nullopt;
  const auto format = static_cast<PixelFormat>(found - av::kPixelFormats.begin());
  const bool has_pairs = format == PixelFormat::Yuyv || format == PixelFormat::Uyvy;
  if (has_pairs && (orientation != 1 || frame.width % 2 != 0)) return std::nullopt;
  return format;
}

std::optional<YuvMatrix> matrix_of(const AVFrame& frame) {
  switch (frame.colorspace) {
    case AVCOL_SPC_BT709:
    case AVCOL_SPC_SMPTE240M: return YuvMatrix::Bt709;
    case AVCOL_SPC_BT2020_CL:
    case AVCOL_SPC_BT2020_NCL: return YuvMatrix::Bt2020;
    case AVCOL_SPC_BT470BG:
    case AVCOL_SPC_FCC:
    case AVCOL_SPC_SMPTE170M: return YuvMatrix::Bt601;
    default: return is_hdr(frame) ? std::optional(YuvMatrix::Bt2020) : std::nullopt;
  }
}

std::optional<YuvRange> range_of(const AVFrame& frame) {
  if (frame.color_range == AVCOL_RANGE_JPEG || layout_of(frame) != frame.format)
    return YuvRange::Full;
  return frame.color_range == AVCOL_RANGE_MPEG ? std::optional(YuvRange::Limited) : std::nullopt;
}

av::Owned<AVFrame> blank_like(const AVFrame& frame, AVPixelFormat format) {
  auto blank = av::owned(av::av_frame_alloc());
  blank->width = frame.width;
  blank->height = frame.height;
  blank->format = format;
  av::check(av::av_frame_get_buffer(blank.get(), 0), "convert a frame");
  return blank;
}

Frame sharing(av::Owned<AVFrame> decoded, const FrameSource& source) {
  Frame frame{.source = source};
  for (const Shape& shape : plane_shapes(source.format, {decoded->width, decoded->height})) {
    const size_t i = frame.planes.size();
    frame.planes.emplace_back(DataType::U8, decoded->data[i], shape,
                              Strides{0, decoded->linesize[i], shape[3], 1});
  }
  frame.memory = std::shared_ptr<const AVFrame>(std::move(decoded));
  return frame;
}

Frame turned(Frame frame, int64_t orientation) {
  if (orientation == 1) return frame;
  const auto planes = std::make_shared<std::vector<Tensor>>();
  for (TensorView& plane : frame.planes)
    plane = planes->emplace_back(turn_plane(plane, orientation));
  frame.memory = planes;
  return frame;
}

bool needs_tone_map(const AVFrame& frame) {
  return is_hdr(frame) && nearest_format(frame) != PixelFormat::Grey;
}

}  // namespace

int64_t orientation_of(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
  const std::span all(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data);
#else
  const std::span all(stream.side_data, stream.nb_side_data);
#endif
  const auto found = std::ranges::find(all, AV_PKT_DATA_DISPLAYMATRIX, &AVPacketSideData::type);
  return found == all.end() ? 1 : orientation_by_matrix(found->data, found->size);
}

int64_t orientation_of(const AVFrame& frame, int64_t of_stream) {
  const AVFrameSideData* own = av::av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  return own == nullptr ? of_stream : orientation_by_matrix(own->data, own->size);
}

Frame FrameConverter::to_frame(av::Owned<AVFrame> decoded, int64_t orientation) {
  check_picture_size(decoded->height, decoded->width);
  if (needs_tone_map(*decoded)) {
    const FrameSource mapped = {PixelFormat::I420, YuvMatrix::Bt709, YuvRange::Full};
    return turned(sharing(tone_mapped(std::move(decoded)), mapped), orientation);
  }
  const std::optional<PixelFormat> own = own_format(*decoded, orientation);
  const PixelFormat format = own ? *own : nearest_format(*decoded);
  const FrameSource source = colours_of(*decoded, format);
  if (!own) decoded = converted(*decoded, av::kPixelFormats.at(static_cast<size_t>(format)));
  return turned(sharing(std::move(decoded), source), orientation);
}

Tensor FrameConverter::to_picture(av::Owned<AVFrame> decoded) {
  check_picture_size(decoded->height, decoded->width);
  if (needs_tone_map(*decoded)) decoded = tone_mapped(std::move(decoded));
  return Tensor(sharing(converted(*decoded, AV_PIX_FMT_RGB24), {}).planes[0]);
}

FrameSource FrameConverter::colours_of(const AVFrame& frame, PixelFormat format) const {
  if (format == PixelFormat::Rgb || format == PixelFormat::Bgr) return {format};
  const std::optional<YuvMatrix> named = matrix_of(frame);
  return choose_colours(format, {frame.width, frame.height},
                        {named ? named : usual_matrix_, range_of(frame)}, options_);
}

av::Owned<AVFrame> FrameConverter::tone_mapped(av::Owned<AVFrame> decoded) {
  // That is what swscale makes of RGB.
  const FrameSource colours = nearest_format(*decoded) == PixelFormat::Rgb
                                  ? FrameSource{PixelFormat::I420}
                                  : colours_of(*decoded, PixelFormat::I420);
  auto result = blank_like(*decoded, AV_PIX_FMT_YUV420P);
  if (decoded->format != AV_PIX_FMT_YUV420P10) {
    auto deep = converted(*decoded, AV_PIX_FMT_YUV420P10);
    deep->color_trc = decoded->color_trc;
    deep->color_primaries = decoded->color_primaries;
    decoded = std::move(deep);
  }
  tone_map(*decoded, colours, threads_, *result);
  return result;
}

av::Owned<AVFrame> FrameConverter::converted(const AVFrame& frame, AVPixelFormat format) {
  auto result = blank_like(frame, format);
  const bool is_to_rgb = format == AV_PIX_FMT_RGB24;
  const int flags = SWS_BILINEAR | (is_to_rgb ? SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT : 0);
  scaler_.reset(av::sws_getCachedContext(scaler_.release(), frame.width, frame.height,
                                         layout_of(frame), frame.width, frame.height, format, flags,
                                         nullptr, nullptr, nullptr));
  if (!scaler_) {
    fail(ErrorCode::Unsupported, "FFmpeg cannot convert pixels of the format {}",
         av::av_pix_fmt_desc_get(layout_of(frame))->name);
  }
  if (const PixelFormat family = nearest_format(frame); is_to_rgb && family != PixelFormat::Rgb) {
    // In the order of YuvMatrix.
    constexpr std::array kSpaces = {SWS_CS_ITU601, SWS_CS_ITU709, SWS_CS_BT2020};
    constexpr int kOne = 1 << 16;
    const FrameSource colours = colours_of(frame, family);
    const bool is_full =
        family == PixelFormat::Grey ? !colours.is_limited_grey : colours.range == YuvRange::Full;
    const int* matrix = av::sws_getCoefficients(kSpaces.at(static_cast<size_t>(colours.matrix)));
    av::sws_setColorspaceDetails(scaler_.get(), matrix, is_full, matrix, 1, 0, kOne, kOne);
  }
  av::check(av::sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, result->data,
                          result->linesize),
            "convert a frame");
  return result;
}

}  // namespace ocellus::media
