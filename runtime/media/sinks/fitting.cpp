#include "runtime/media/sinks/fitting.h"

#include <algorithm>
#include <cstring>

#include "graph/base/fail.h"
#include "runtime/media/ffmpeg/log.h"
#include "runtime/media/pictures/planes.h"

namespace ocellus::media {
namespace {

/// H.264's limit.
constexpr int64_t kLongestWrittenSide = 16384;
constexpr int kNeutralChroma = 128;

int64_t row_bytes_of(const TensorView& plane) { return plane.shape()[2] * plane.shape()[3]; }

/// Bytes from a row to the next, or 0 unless the rows are dense and follow each other.
int pitch_of(const TensorView& plane) {
  const Strides& strides = plane.strides();
  if (strides.empty()) return static_cast<int>(row_bytes_of(plane));
  const int64_t channels = plane.shape()[3];
  const bool has_dense_rows = strides[2] == channels && (channels == 1 || strides[3] == 1);
  const bool is_usable = strides[1] >= row_bytes_of(plane) && strides[1] <= 4 * kLongestWrittenSide;
  return has_dense_rows && is_usable ? static_cast<int>(strides[1]) : 0;
}

void share_planes(const Frame& frame, AVFrame& picture) {
  for (size_t i = 0; i < frame.planes.size(); ++i) {
    picture.data[i] = static_cast<uint8_t*>(const_cast<void*>(frame.planes[i].data()));
    picture.linesize[i] = pitch_of(frame.planes[i]);
  }
  auto holder = std::make_unique<Frame>(frame);
  const auto release = [](void* held, uint8_t*) { delete static_cast<Frame*>(held); };
  picture.buf[0] =
      av::av_buffer_create(picture.data[0], 0, release, holder.get(), AV_BUFFER_FLAG_READONLY);
  if (picture.buf[0] == nullptr) throw std::bad_alloc();
  std::ignore = holder.release();
}

void copy_planes(const Frame& frame, AVFrame& picture) {
  av::check(av::av_frame_get_buffer(&picture, 0), "hold a frame");
  for (size_t i = 0; i < frame.planes.size(); ++i) {
    const TensorView plane =
        pitch_of(frame.planes[i]) != 0 ? frame.planes[i] : Tensor(frame.planes[i]);
    av::av_image_copy_plane(
        picture.data[i], picture.linesize[i], static_cast<const uint8_t*>(plane.data()),
        pitch_of(plane), static_cast<int>(row_bytes_of(plane)), static_cast<int>(plane.shape()[1]));
  }
}

/// Fills the last column or row of a picture that is one larger than its frame. Planes of half the
/// size have theirs already.
void repeat_edges(const Frame& frame, AVFrame& picture) {
  const auto [width, height] = frame.size();
  const int64_t channels = frame.planes[0].shape()[3];
  // In 4:2:2, pixels hold U and V in turn.
  const int64_t repeated = std::max<int64_t>(width - (channels == 2 ? 2 : 1), 0);
  const auto row = [&](int64_t y) { return picture.data[0] + y * picture.linesize[0]; };
  for (int64_t y = 0; picture.width > width && y < height; ++y)
    std::copy_n(row(y) + repeated * channels, channels, row(y) + width * channels);
  if (picture.height > height) std::copy_n(row(height - 1), picture.width * channels, row(height));
}

av::Owned<AVFrame> empty_picture(const PictureLayout& layout) {
  av::Owned<AVFrame> picture = av::owned(av::av_frame_alloc());
  picture->width = layout.width;
  picture->height = layout.height;
  picture->format = layout.format;
  picture->colorspace = layout.matrix;
  picture->color_range = layout.range;
  return picture;
}

/// Of a 4:2:0 picture.
void remove_colour(AVFrame& picture) {
  const size_t rows = picture.height / 2;
  for (int i = 1; picture.data[i] != nullptr; ++i)
    std::memset(picture.data[i], kNeutralChroma, rows * picture.linesize[i]);
}

/// Each is even.
struct FittedArea {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
};

FittedArea fitted_area(const PictureLayout& picture, const PictureLayout& video) {
  const auto side = [](int64_t own, int64_t other, int64_t other_room, int room) {
    const int64_t nearest_even = (own * other_room + other) / (2 * other) * 2;
    return static_cast<int>(std::clamp<int64_t>(nearest_even, 2, room));
  };
  const int width = side(picture.width, picture.height, video.height, video.width);
  const int height = side(picture.height, picture.width, video.width, video.height);
  return {(video.width - width) / 4 * 2, (video.height - height) / 4 * 2, width, height};
}

av::Owned<SwsContext> make_fitting_scaler(const PictureLayout& from, const PictureLayout& to,
                                          const FittedArea& area) {
  av::Owned<SwsContext> scaler = av::owned(av::sws_alloc_context());
  const int is_from_full = from.range == AVCOL_RANGE_JPEG ? 1 : 0;
  const int is_to_full = to.range == AVCOL_RANGE_JPEG ? 1 : 0;
  // The ranges must be known at the start, when a plain copy may be chosen.
  const std::initializer_list<std::pair<const char*, int>> options = {
      {"srcw", from.width},
      {"srch", from.height},
      {"src_format", from.format},
      {"src_range", is_from_full},
      {"dstw", area.width},
      {"dsth", area.height},
      {"dst_format", to.format},
      {"dst_range", is_to_full},
      {"sws_flags", SWS_BICUBIC | SWS_ACCURATE_RND}};
  for (const auto& [name, value] : options)
    av::check(av::av_opt_set_int(scaler.get(), name, value, 0), "convert a frame");
  av::check(av::sws_init_context(scaler.get(), nullptr, nullptr), "convert a frame");
  // Before 6.0 its status is negative from one YUV format to another, even where it succeeds.
  av::sws_setColorspaceDetails(scaler.get(), av::sws_getCoefficients(from.matrix), is_from_full,
                               av::sws_getCoefficients(to.matrix), is_to_full, 0, 1 << 16, 1 << 16);
  return scaler;
}

/// Both are 4:2:0, in the same format.
void place_between_bars(const AVFrame& inner, const FittedArea& area, AVFrame& outer) {
  const int black = outer.color_range == AVCOL_RANGE_JPEG ? 0 : 16;
  std::memset(outer.data[0], black, static_cast<size_t>(outer.height) * outer.linesize[0]);
  remove_colour(outer);
  for (int i = 0; outer.data[i] != nullptr; ++i) {
    const auto own = [&](int luma) { return i == 0 ? luma : luma / 2; };
    const int channels = i > 0 && outer.format == AV_PIX_FMT_NV12 ? 2 : 1;
    const int corner = own(area.y) * outer.linesize[i] + own(area.x) * channels;
    av::av_image_copy_plane(outer.data[i] + corner, outer.linesize[i], inner.data[i],
                            inner.linesize[i], own(area.width) * channels, own(area.height));
  }
}

}  // namespace

AVColorSpace colour_space_of(YuvMatrix matrix) {
  if (matrix == YuvMatrix::Bt601) return AVCOL_SPC_SMPTE170M;
  return matrix == YuvMatrix::Bt709 ? AVCOL_SPC_BT709 : AVCOL_SPC_BT2020_NCL;
}

PictureLayout picture_layout_of(const AVFrame& picture) {
  return {picture.width, picture.height, static_cast<AVPixelFormat>(picture.format),
          picture.colorspace, picture.color_range};
}

av::Owned<AVFrame> to_av_frame(const Frame& frame) {
  const FrameSource& source = frame.source;
  check_planes(frame);
  const auto [width, height] = frame.size();
  if (std::max(width, height) > kLongestWrittenSide) {
    fail(ErrorCode::InvalidInput, "a frame is {} x {}, and a video's sides are at most {}", width,
         height, kLongestWrittenSide);
  }
  const bool is_grey = source.format == PixelFormat::Grey;
  const AVPixelFormat format =
      is_grey ? AV_PIX_FMT_YUV420P : av::kPixelFormats.at(static_cast<size_t>(source.format));
  const bool is_yuv = source.format >= PixelFormat::Nv12;
  const bool is_limited =
      is_yuv ? source.range == YuvRange::Limited : is_grey && source.is_limited_grey;
  const auto even = [](int64_t side) { return static_cast<int>(side + side % 2); };
  av::Owned<AVFrame> picture =
      empty_picture({even(width), even(height), format,
                     is_yuv ? colour_space_of(source.matrix) : AVCOL_SPC_UNSPECIFIED,
                     is_limited ? AVCOL_RANGE_MPEG : AVCOL_RANGE_JPEG});
  const bool is_even = picture->width == width && picture->height == height;
  if (frame.memory && is_even && frame.planes.size() > 1 &&
      std::ranges::all_of(frame.planes, pitch_of)) {
    share_planes(frame, *picture);
  } else {
    copy_planes(frame, *picture);
    repeat_edges(frame, *picture);
  }
  if (is_grey) remove_colour(*picture);
  return picture;
}

av::Owned<AVFrame> Fitter::fit(av::Owned<AVFrame> picture) {
  if (picture->colorspace == AVCOL_SPC_UNSPECIFIED) picture->colorspace = video_.matrix;
  const PictureLayout own = picture_layout_of(*picture);
  if (own == video_) return picture;
  const FittedArea area = fitted_area(own, video_);
  if (own != scaled_) {
    scaler_ = make_fitting_scaler(own, video_, area);
    scaled_ = own;
  }
  // The scaler reads past a plane's end, which only FFmpeg's own memory allows.
  av::check(av::av_frame_make_writable(picture.get()), "hold a frame");

  av::Owned<AVFrame> fitted = empty_picture(video_);
  av::check(av::av_frame_get_buffer(fitted.get(), 0), "hold a frame");
  const bool has_bars = area.width < video_.width || area.height < video_.height;
  // The scaler also writes past a row's end, so between bars it needs a picture of its own.
  av::Owned<AVFrame> inner;
  if (has_bars) {
    inner = empty_picture({area.width, area.height, video_.format});
    av::check(av::av_frame_get_buffer(inner.get(), 0), "hold a frame");
  }
  AVFrame& scaled = has_bars ? *inner : *fitted;
  av::check(av::sws_scale(scaler_.get(), picture->data, picture->linesize, 0, own.height,
                          scaled.data, scaled.linesize),
            "convert a frame");
  if (has_bars) place_between_bars(*inner, area, *fitted);
  return fitted;
}

}  // namespace ocellus::media
