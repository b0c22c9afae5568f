#include "runtime/media/pictures/pictures.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "graph/base/fail.h"
#include "graph/base/system/file.h"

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

bool is_camera_raw(const std::filesystem::path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"});
  return std::ranges::count(kExtensions, lower_case_extension(path)) > 0;
}

bool is_picture_file(const std::filesystem::path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".apng", ".avif", ".bmp", ".dcm",  ".dib",  ".exr", ".gif",  ".hdr", ".heic",
       ".heif", ".hif",  ".j2k", ".jfif", ".jp2",  ".jpe", ".jpeg", ".jpg", ".jxl",
       ".mpo",  ".pam",  ".pbm", ".pcx",  ".pfm",  ".pgm", ".png",  ".pnm", ".ppm",
       ".psd",  ".qoi",  ".tga", ".tif",  ".tiff", ".webp"});
  return std::ranges::count(kExtensions, lower_case_extension(path)) > 0 || is_camera_raw(path);
}

bool starts_as_picture(const std::filesystem::path& path) {
  using namespace std::string_view_literals;
  // Each at its offset.
  constexpr auto kMarks = std::to_array<std::pair<size_t, std::string_view>>({{0, "\x89PNG"},
                                                                              {0, "\xff\xd8\xff"},
                                                                              {0, "II*\0"sv},
                                                                              {0, "MM\0*"sv},
                                                                              {0, "GIF8"},
                                                                              {8, "WEBP"},
                                                                              {4, "ftypheic"},
                                                                              {4, "ftypheix"},
                                                                              {4, "ftypmif1"},
                                                                              {4, "ftypavif"}});
  std::error_code ignored;
  if (os::is_stream(path) || !is_regular_file(path, ignored)) return false;
  std::string start(12, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return std::ranges::any_of(
      kMarks, [&](const auto& mark) { return start.substr(mark.first).starts_with(mark.second); });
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
