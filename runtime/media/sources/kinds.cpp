#include "runtime/media/sources/kinds.h"

#include <algorithm>
#include <fstream>

#include "graph/base/system/cameras.h"
#include "graph/base/system/file.h"
#include "runtime/import/frames.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/sources/addresses.h"

namespace ocellus::media {
namespace {

/// Whether a second image follows the first.
bool is_animated_gif(std::istream& file) {
  constexpr int kImage = 0x2c;
  constexpr int kExtension = 0x21;
  const auto skip_palette = [&](int flags) {
    if ((flags & 0x80) != 0) file.ignore(6 << (flags & 7));
  };
  const int screen_flags = file.seekg(10).get();
  file.ignore(2);
  skip_palette(screen_flags);
  for (int images = 0, block = 0; (block = file.get()) == kImage || block == kExtension;) {
    if (block == kImage && ++images == 2) return true;
    if (block == kImage) skip_palette(file.ignore(8).get());
    file.ignore(1);
    for (int length = 0; (length = file.get()) > 0;) file.ignore(length);
  }
  return false;
}

/// Whether JPEGs follow one another. A photo may have one or two others after it, such as its
/// depth.
bool is_motion_jpeg(std::istream& file) {
  constexpr std::string_view kSeam = "\xff\xd9\xff\xd8\xff";
  constexpr int kLeastSeams = 3;
  std::string start(8 << 20, '\0');
  start.resize(file.seekg(0).read(start.data(), std::ssize(start)).gcount());
  int seams = 0;
  for (size_t at = 0; seams < kLeastSeams && (at = start.find(kSeam, at + 1)) != start.npos;)
    ++seams;
  return seams == kLeastSeams;
}

}  // namespace

InputKind kind_of_input(const std::string& name) {
  if (name == "-" || is_address(name) || has_raw_extension(name) || os::is_stream(name))
    return InputKind::Stream;
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(name, ignored);
  if (exists(status) && !is_regular_file(status)) return InputKind::Stream;
  std::ifstream file(std::filesystem::path(name), std::ios::binary);
  std::string start(12, '\0');
  file.read(start.data(), std::ssize(start));
  file.clear();
  const std::string extension = lower_case_extension(name);
  if (start.starts_with("\x93NUMPY") || extension == ".npy" || extension == ".pb")
    return InputKind::Tensor;
  if (start.starts_with("GIF8"))
    return is_animated_gif(file) ? InputKind::Stream : InputKind::Picture;
  if (start.ends_with("ftypavis") || extension == ".mjpeg" || extension == ".mjpg")
    return InputKind::Stream;
  if (is_picture_file(name)) return InputKind::Picture;
  if (start.starts_with("\xff\xd8\xff") && is_motion_jpeg(file)) return InputKind::Stream;
  return starts_as_picture(name) ? InputKind::Picture : InputKind::Stream;
}

std::optional<std::string> camera_named(const std::string& name) {
  std::error_code ignored;
  if (!name.empty() && name.find_first_not_of("0123456789") == name.npos &&
      !std::filesystem::exists(name, ignored))
    return std::string(os::kNumberedCamera) + name;
  return os::is_camera_name(name) ? std::optional(name) : std::nullopt;
}

std::optional<PixelFormat> format_by_extension(const std::string& name) {
  const std::string extension = lower_case_extension(name);
  return extension.empty() ? std::nullopt
                           : enum_named<PixelFormat>(kPixelFormatNames, extension.substr(1));
}

bool has_raw_extension(const std::string& name) {
  const std::string extension = lower_case_extension(name);
  return extension == ".y4m" || extension == ".yuv" || extension == ".raw" ||
         format_by_extension(name);
}

}  // namespace ocellus::media
