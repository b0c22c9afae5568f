#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// After <cstdio>, which it needs and does not include.
#include <jerror.h>
#include <jpeglib.h>

#include "graph/base/fail.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus {
namespace {

/// The orientation in an EXIF segment, from 1 (upright) to 8.
int64_t exif_orientation(std::string_view segment) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  constexpr size_t kOrientationTag = 0x0112;
  if (!segment.starts_with(kPrefix)) return 1;
  const std::string_view tiff = segment.substr(kPrefix.size());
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

/// libjpeg's failures end in a longjmp, so each step that can fail is a function without locals
/// that need destroying.
class JpegReader {
 public:
  JpegReader() {
    decoder_.err = jpeg_std_error(&errors_);
    decoder_.client_data = this;
    errors_.error_exit = on_error;
    // Missing data is a mere warning to libjpeg, which would fill the rest in grey.
    errors_.emit_message = [](j_common_ptr decoder, int) {
      const int code = decoder->err->msg_code;
      if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER) on_error(decoder);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&decoder_); }

  Tensor read(Bytes contents) {
    check(read_header(contents));
    int64_t orientation = 1;
    for (const auto* marker = decoder_.marker_list; marker != nullptr && orientation == 1;
         marker = marker->next) {
      orientation =
          exif_orientation({reinterpret_cast<const char*>(marker->data), marker->data_length});
    }
    const NewTensor picture = allocate_picture(decoder_.image_height, decoder_.image_width);
    check(read_rows(picture.as<JSAMPLE>()));
    return turn_upright(picture.tensor, orientation);
  }

 private:
  void check(bool succeeded) const {
    require(succeeded, "cannot decode the JPEG: {}", message_.data());
  }

  bool read_header(Bytes contents) {
    if (setjmp(failure_) != 0) return false;
    jpeg_create_decompress(&decoder_);
    jpeg_mem_src(&decoder_, reinterpret_cast<const unsigned char*>(contents.data()),
                 contents.size());
    jpeg_save_markers(&decoder_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&decoder_, TRUE);
    decoder_.out_color_space = JCS_RGB;
    return true;
  }

  bool read_rows(JSAMPLE* pixels) {
    if (setjmp(failure_) != 0) return false;
    jpeg_start_decompress(&decoder_);
    while (decoder_.output_scanline < decoder_.output_height) {
      JSAMPLE* row = pixels + size_t{decoder_.output_scanline} * decoder_.output_width * 3;
      jpeg_read_scanlines(&decoder_, &row, 1);
    }
    return true;
  }

  static void on_error(j_common_ptr decoder) {
    auto* reader = static_cast<JpegReader*>(decoder->client_data);
    decoder->err->format_message(decoder, reader->message_.data());
    std::longjmp(reader->failure_, 1);
  }

  jpeg_decompress_struct decoder_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf failure_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

Tensor decode_jpeg(Bytes contents) { return JpegReader().read(contents); }

}  // namespace ocellus
