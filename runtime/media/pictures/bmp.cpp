#include <stb/stb_image.h>

#include <algorithm>
#include <cstring>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

/// The library takes zeros for whatever lies past the end, so it is read through calls that notice.
struct BmpSource {
  Bytes rest;
  bool is_cut_short = false;

  static int read(void* user, char* destination, int wanted) {
    BmpSource& source = *static_cast<BmpSource*>(user);
    const size_t count = std::min<size_t>(wanted, source.rest.size());
    source.is_cut_short = source.is_cut_short || count == 0;
    std::memcpy(destination, source.rest.data(), count);
    source.rest = source.rest.subspan(count);
    return static_cast<int>(count);
  }
  static void skip(void* user, int count) {
    Bytes& rest = static_cast<BmpSource*>(user)->rest;
    rest = rest.subspan(std::min<size_t>(count, rest.size()));
  }
  static int is_at_end(void* user) { return static_cast<BmpSource*>(user)->rest.empty() ? 1 : 0; }
};

}  // namespace

Tensor decode_bmp(Bytes contents) {
  const stbi_io_callbacks calls = {BmpSource::read, BmpSource::skip, BmpSource::is_at_end};
  int width = 0;
  int height = 0;
  BmpSource source{contents};
  if (stbi_info_from_callbacks(&calls, &source, &width, &height, nullptr) != 0)
    check_picture_size(std::abs(int64_t{height}), width);
  source = {contents};
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&calls, &source, &width, &height, nullptr, 3), stbi_image_free);
  if (!pixels) fail(ErrorCode::InvalidModel, "cannot decode the BMP: {}", stbi_failure_reason());
  require(!source.is_cut_short, "the BMP is cut short");
  return Tensor(TensorView(DataType::U8, pixels.get(), {1, height, width, 3}));
}

}  // namespace ocellus
