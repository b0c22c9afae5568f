#include <algorithm>

#include "runtime/media/pictures/pictures.h"

namespace ocellus {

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
  if (orientation < 2 || orientation > 8) return stored;
  const int64_t height = stored.shape()[1];
  const int64_t width = stored.shape()[2];
  const bool transposes = orientation >= 5;
  const bool flips_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const NewTensor upright =
      transposes ? allocate_picture(width, height) : allocate_picture(height, width);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t row = flips_rows ? height - 1 - y : y;
      const int64_t column = flips_columns ? width - 1 - x : x;
      const int64_t to = transposes ? column * height + row : row * width + column;
      std::ranges::copy(stored.bytes().subspan((y * width + x) * 3, 3), upright.data + to * 3);
    }
  }
  return upright.tensor;
}

}  // namespace ocellus
