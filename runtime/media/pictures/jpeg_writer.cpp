#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

// After <cstdio>, which it needs and does not include.
#include <jpeglib.h>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

/// libjpeg's failures end in a longjmp, so encode() has no locals that need destroying.
struct JpegEncoder {
  static constexpr int kQuality = 92;

  jpeg_compress_struct encoder{};
  jpeg_error_mgr errors{};
  std::jmp_buf failure{};
  std::array<char, JMSG_LENGTH_MAX> message{};
  unsigned char* encoded = nullptr;
  unsigned long size = 0;

  ~JpegEncoder() {
    jpeg_destroy_compress(&encoder);
    std::free(encoded);
  }

  bool encode(const JSAMPLE* pixels, const Shape& shape) {
    encoder.err = jpeg_std_error(&errors);
    encoder.client_data = this;
    errors.error_exit = [](j_common_ptr common) {
      auto* own = static_cast<JpegEncoder*>(common->client_data);
      common->err->format_message(common, own->message.data());
      std::longjmp(own->failure, 1);
    };
    if (setjmp(failure) != 0) return false;
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &encoded, &size);
    encoder.image_height = shape[1];
    encoder.image_width = shape[2];
    encoder.input_components = static_cast<int>(shape[3]);
    encoder.in_color_space = shape[3] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, kQuality, TRUE);
    jpeg_start_compress(&encoder, TRUE);
    while (encoder.next_scanline < encoder.image_height) {
      auto* row = const_cast<JSAMPLE*>(pixels + encoder.next_scanline * shape[2] * shape[3]);
      jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
    return true;
  }
};

}  // namespace

void write_jpeg(const std::filesystem::path& path, const TensorView& picture) {
  JpegEncoder jpeg;
  if (!jpeg.encode(picture.values<JSAMPLE>().data(), picture.shape()))
    fail(ErrorCode::Io, "{}: cannot encode the picture: {}", path.string(), jpeg.message.data());
  write_atomically(path, {std::as_bytes(std::span(jpeg.encoded, jpeg.size))});
}

}  // namespace ocellus
