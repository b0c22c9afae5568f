#include <tiffio.h>

#include <array>
#include <cstdio>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

using TiffMessage = std::array<char, 1024>;

std::FILE* as_file(thandle_t handle) { return static_cast<std::FILE*>(handle); }

/// Errors go to `message`, and warnings, which are about tags that it does not know, nowhere.
TIFF* open_tiff(std::FILE* file, TiffMessage& message) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  const auto on_error = [](TIFF*, void* user, const char*, const char* format, va_list values) {
    auto& text = *static_cast<TiffMessage*>(user);
    std::vsnprintf(text.data(), text.size(), format, values);
    return 1;
  };
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, &message);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  const auto read = [](thandle_t handle, void* into, tmsize_t size) -> tmsize_t {
    return std::fread(into, 1, size, as_file(handle));
  };
  const auto seek = [](thandle_t handle, toff_t offset, int from) -> toff_t {
    return fseeko(as_file(handle), static_cast<off_t>(offset), from) == 0 ? ftello(as_file(handle))
                                                                          : -1;
  };
  const auto size = [](thandle_t handle) -> toff_t {
    const off_t here = ftello(as_file(handle));
    fseeko(as_file(handle), 0, SEEK_END);
    const off_t end = ftello(as_file(handle));
    fseeko(as_file(handle), here, SEEK_SET);
    return end;
  };
  return TIFFClientOpenExt(
      "picture", "r", file, read, read, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr,
      options.get());
}

/// The library multiplies colours by their alpha, unless it is told that this has been done.
void keep_colours(TIFF* tiff) {
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0) return;
  const std::vector<std::uint16_t> multiplied(count, EXTRASAMPLE_ASSOCALPHA);
  TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, count, multiplied.data());
}

}  // namespace

Tensor decode_tiff(Bytes contents) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      fmemopen(const_cast<std::byte*>(contents.data()), contents.size(), "rb"), std::fclose);
  TiffMessage message{};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff(open_tiff(file.get(), message), TIFFClose);
  if (tiff) keep_colours(tiff.get());
  TIFFRGBAImage image{};
  require(
      tiff && TIFFRGBAImageBegin(&image, tiff.get(), /*stop at an error*/ 1, message.data()) != 0,
      "cannot decode the TIFF: {}", message.data());
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> reading(&image,
                                                                            TIFFRGBAImageEnd);
  const NewTensor picture = allocate_picture(image.height, image.width);
  // The library would flip the rows and columns, but never swap them.
  image.req_orientation = image.orientation;
  std::vector<std::uint32_t> pixels(picture.tensor.size() / 3);
  require(TIFFRGBAImageGet(&image, pixels.data(), image.width, image.height) != 0,
          "cannot decode the TIFF: {}", message.data());
  auto* level = picture.as<std::uint8_t>();
  for (const std::uint32_t pixel : pixels) {
    for (const std::uint32_t channel : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)})
      *level++ = channel;
  }
  if (TIFFLastDirectory(tiff.get()) == 0)
    log_warning("a TIFF has several pages, of which only the first is read");
  return turn_upright(picture.tensor, image.orientation);
}

}  // namespace ocellus
