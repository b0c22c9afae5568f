#include <tiffio.h>

#include <array>
#include <cstdio>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/memory_file.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

using TiffMessage = std::array<char, 1024>;

/// Errors go to `message`, and warnings, which are about tags that it does not know, nowhere.
TIFF* open_tiff(MemoryFile& file, TiffMessage& message) {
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
    return MemoryFile::at(handle).read(into, size);
  };
  const auto seek = [](thandle_t handle, toff_t offset, int from) -> toff_t {
    MemoryFile& own = MemoryFile::at(handle);
    return own.seek(static_cast<std::int64_t>(offset), from) ? own.position() : -1;
  };
  const auto size = [](thandle_t handle) -> toff_t { return MemoryFile::at(handle).size(); };
  return TIFFClientOpenExt(
      "picture", "r", &file, read, read, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr,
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
  MemoryFile file(contents);
  TiffMessage message{};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff(open_tiff(file, message), TIFFClose);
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
