#include "tools/common/files/pictures.h"

#include <algorithm>
#include <array>

#include "graph/base/fail.h"

namespace ocellus {

std::optional<Tensor> decode_picture(const MappedFile& file) {
  const std::string_view text = file.text();
  if (text.starts_with("\x89PNG")) return decode_png(file.bytes);
  if (text.starts_with("\xff\xd8\xff")) return decode_jpeg(file.bytes);
  if (text.starts_with("RIFF") && text.size() >= 12 && text.substr(8, 4) == "WEBP")
    return decode_webp(file.bytes);
  if (text.starts_with("II") || text.starts_with("MM")) return decode_tiff(file.bytes);
  if (text.starts_with("BM")) return decode_bmp(file.bytes);
  return std::nullopt;
}

bool is_picture_file(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 9> kExtensions = {
      ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".tif", ".tiff"};
  return std::ranges::count(kExtensions, lower_case_extension(path)) > 0;
}

void check_picture_size(int64_t height, int64_t width) {
  require(std::max(height, width) <= kMaxPixels && height * width <= kMaxPixels,
          "{}x{} pixels is past the limit of {}", width, height, kMaxPixels);
}

NewTensor allocate_picture(int64_t height, int64_t width) {
  check_picture_size(height, width);
  return allocate(DataType::U8, {1, height, width, 3});
}

}  // namespace ocellus
