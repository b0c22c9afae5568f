#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

/// `down` and `right` are the steps in bytes to the next pixel. It works in strips, so that the
/// rows which a quarter turn reads across stay in the cache.
template <int64_t Channels>
void gather_pixels(const std::byte* corner, int64_t down, int64_t right, int64_t height,
                   int64_t width, std::byte* dense) {
  constexpr int64_t kStrip = 64;
  for (int64_t first = 0; first < width; first += kStrip) {
    const int64_t end = std::min(first + kStrip, width);
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = first; x < end; ++x)
        std::memcpy(dense + (y * width + x) * Channels, corner + y * down + x * right, Channels);
    }
  }
}

}  // namespace

int64_t exif_orientation(Bytes exif) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  constexpr size_t kOrientationTag = 0x0112;
  std::string_view tiff(reinterpret_cast<const char*>(exif.data()), exif.size());
  if (tiff.starts_with(kPrefix)) tiff.remove_prefix(kPrefix.size());
  if (!tiff.starts_with("II") && !tiff.starts_with("MM")) return 1;
  const auto number = [&](size_t at, size_t bytes) {
    size_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= tiff.size(); ++i) {
      value =
          value * 256 + static_cast<unsigned char>(tiff[at + (tiff[0] == 'M' ? i : bytes - 1 - i)]);
    }
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    const size_t at = directory + 2 + 12 * entry;
    if (number(at, 2) == kOrientationTag) return static_cast<int64_t>(number(at + 8, 2));
  }
  return 1;
}

Tensor turn_upright(const Tensor& stored, int64_t orientation) {
  return orientation < 2 || orientation > 8 ? stored : turn_plane(stored, orientation);
}

Tensor turn_plane(const TensorView& stored, int64_t orientation) {
  int64_t height = stored.shape()[1];
  int64_t width = stored.shape()[2];
  const int64_t channels = stored.shape()[3];
  int64_t down = stored.strides().empty() ? width * channels : stored.strides()[1];
  int64_t right = channels;
  const auto* corner = static_cast<const std::byte*>(stored.data());
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
    corner += (height - 1) * std::exchange(down, -down);
  if (orientation == 2 || orientation == 3 || orientation >= 7)
    corner += (width - 1) * std::exchange(right, -right);
  if (orientation >= 5) {
    std::swap(height, width);
    std::swap(down, right);
  }
  const NewTensor upright = allocate(DataType::U8, {1, height, width, channels});
  const auto gather = channels == 1   ? gather_pixels<1>
                      : channels == 2 ? gather_pixels<2>
                                      : gather_pixels<3>;
  gather(corner, down, right, height, width, upright.data);
  return upright.tensor;
}

}  // namespace ocellus
