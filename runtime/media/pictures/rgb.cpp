#include "runtime/media/pictures/rgb.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "graph/base/system/pages.h"
#include "graph/base/thread_pool.h"
#include "runtime/media/pictures/luma.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/pictures/planes.h"

namespace ocellus::media {
namespace {

/// A level with this many bits of fraction, plus a difference of colour, fits 16 bits.
constexpr int kFractionBits = 5;
constexpr float kWholeLevel = 1 << kFractionBits;
constexpr int64_t kRowsInTask = 32;

using ByteRow = const std::uint8_t*;

/// A plane whose rows are dense.
class PlaneRows {
 public:
  explicit PlaneRows(const TensorView& plane) : plane_(plane) {
    const Shape& shape = plane.shape();
    const Strides& strides = plane.strides();
    if (!strides.empty() && (strides[2] != shape[3] || (shape[3] > 1 && strides[3] != 1)))
      plane_ = Tensor(plane);
    pitch_ = plane_.strides().empty() ? shape[2] * shape[3] : plane_.strides()[1];
  }
  ByteRow operator[](int64_t y) const { return static_cast<ByteRow>(plane_.data()) + y * pitch_; }

 private:
  TensorView plane_;
  int64_t pitch_;
};

/// Converts rows of grey or YUV. Its loops run along one quantity each, so that they vectorise.
class RowConverter {
 public:
  RowConverter(const FrameSource& source, int64_t width) : width_(width), packed_(width) {
    const bool is_limited = source.format == PixelFormat::Grey ? source.is_limited_grey
                                                               : source.range == YuvRange::Limited;
    const auto [red, blue] = shares_in_luma<float>(source.matrix);
    const float gain = 2 * kWholeLevel * (is_limited ? 255.0F / 224 : 1);
    const float to_red = gain * (1 - red);
    const float to_blue = gain * (1 - blue);
    const float green = 1 - red - blue;
    factors_ = {{{0, to_red}, {-to_blue * blue / green, -to_red * red / green}, {to_blue, 0}}};
    const float luma_gain = kWholeLevel * (is_limited ? 255.0F / 219 : 1);
    luma_gain_ = static_cast<std::uint16_t>(luma_gain * 256);
    offset_ = static_cast<std::int16_t>(kWholeLevel / 2 - (is_limited ? 16 * luma_gain : 0));
    for (std::vector<std::int16_t>& own : differences_) own.resize(width + 1);
  }

  /// Each sample serves two pixels of the rows that follow.
  template <int64_t kStep>
  void take_chroma(ByteRow u, ByteRow v) {
    for (size_t c = 0; c < 3; ++c) {
      const auto [of_u, of_v] = factors_[c];
      std::int16_t* __restrict to = differences_[c].data();
      for (int64_t x = 0, count = (width_ + 1) / 2; x < count; ++x) {
        to[2 * x] = to[2 * x + 1] =
            static_cast<std::int16_t>(static_cast<float>(u[x * kStep] - 128) * of_u +
                                      static_cast<float>(v[x * kStep] - 128) * of_v);
      }
    }
  }

  template <int64_t kStep>
  void convert(ByteRow luma, std::uint8_t* rgb) {
    const std::int16_t* red = differences_[0].data();
    const std::int16_t* green = differences_[1].data();
    const std::int16_t* blue = differences_[2].data();
    std::uint32_t* __restrict packed = packed_.data();
    const int64_t width = width_;
    const std::uint32_t gain = luma_gain_;
    const std::int16_t offset = offset_;
    for (int64_t x = 0; x < width; ++x) {
      const auto wide = static_cast<std::uint16_t>(luma[x * kStep] << 8);
      const auto y = static_cast<std::int16_t>(((wide * gain) >> 16) + offset);
      const auto level = [y](std::int16_t difference) -> std::uint32_t {
        const auto whole =
            static_cast<std::int16_t>(static_cast<std::int16_t>(y + difference) >> kFractionBits);
        return std::min<std::int16_t>(std::max<std::int16_t>(whole, 0), 255);
      };
      packed[x] = level(red[x]) | level(green[x]) << 8 | level(blue[x]) << 16;
    }
    // The next pixel overwrites each fourth byte.
    for (int64_t x = 0; x + 1 < width; ++x) std::memcpy(rgb + 3 * x, packed + x, 4);
    std::memcpy(rgb + 3 * (width - 1), packed + width - 1, 3);
  }

 private:
  int64_t width_;
  std::array<std::pair<float, float>, 3> factors_{};  ///< Of U and V, for each colour.
  std::uint16_t luma_gain_;                           ///< In 256ths.
  std::int16_t offset_;                               ///< It rounds too.
  std::array<std::vector<std::int16_t>, 3> differences_;
  std::vector<std::uint32_t> packed_;
};

void swap_red_and_blue(ByteRow from, int64_t width, std::uint8_t* to) {
  for (int64_t x = 0; x + 1 < width; ++x) {
    std::uint32_t word = 0;
    std::memcpy(&word, from + 3 * x, 4);
    word = __builtin_bswap32(word) >> 8;
    std::memcpy(to + 3 * x, &word, 4);
  }
  std::reverse_copy(from + 3 * (width - 1), from + 3 * width, to + 3 * (width - 1));
}

/// `first` is even.
void convert_rows(const Frame& frame, const std::vector<PlaneRows>& planes, int64_t first,
                  int64_t end, std::uint8_t* pixels) {
  const int64_t width = frame.size().width;
  const PixelFormat format = frame.source.format;
  RowConverter converter(frame.source, width);
  for (int64_t y = first; y < end; ++y) {
    std::uint8_t* rgb = pixels + y * width * 3;
    const ByteRow row = planes[0][y];
    if (format == PixelFormat::Rgb) {
      std::memcpy(rgb, row, width * 3);
    } else if (format == PixelFormat::Bgr) {
      swap_red_and_blue(row, width, rgb);
    } else if (format >= PixelFormat::Yuyv) {
      const int luma = format == PixelFormat::Yuyv ? 0 : 1;
      converter.take_chroma<4>(row + 1 - luma, row + 3 - luma);
      converter.convert<2>(row + luma, rgb);
    } else {
      const int u = format == PixelFormat::Nv12 ? 0 : 1;
      if (y % 2 == 0 && planes.size() == 3)
        converter.take_chroma<1>(planes[1][y / 2], planes[2][y / 2]);
      if (y % 2 == 0 && planes.size() == 2)
        converter.take_chroma<2>(planes[1][y / 2] + u, planes[1][y / 2] + 1 - u);
      converter.convert<1>(row, rgb);
    }
  }
}

}  // namespace

NewTensor rgb_pixels(const Frame& frame) {
  check_planes(frame);
  const int64_t height = frame.size().height;
  const NewTensor picture = allocate_picture(height, frame.size().width);
  const std::vector<PlaneRows> planes(frame.planes.begin(), frame.planes.end());
  prefer_large_pages(picture.data, picture.tensor.size());
  parallel_for(ceil_div(height, kRowsInTask),
               threads_for_bytes(2 * std::ssize(picture.tensor.bytes())), [&](size_t task) {
                 const int64_t first = static_cast<int64_t>(task) * kRowsInTask;
                 convert_rows(frame, planes, first, std::min(first + kRowsInTask, height),
                              picture.as<std::uint8_t>());
               });
  return picture;
}

}  // namespace ocellus::media
