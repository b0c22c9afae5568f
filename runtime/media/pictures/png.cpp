#include <png.h>

#include <cstring>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

/// libpng reports a failure by longjmp, so each step that can fail is a function without locals
/// that need destroying. Its simpler API would apply gamma, which training code does not.
class PngReader {
 public:
  explicit PngReader(Bytes contents)
      : rest_(contents),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    png_set_read_fn(png_, this, on_read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Tensor read() {
    check(read_header());
    const NewTensor picture =
        allocate_picture(png_get_image_height(png_, info_), png_get_image_width(png_, info_));
    const Shape& shape = picture.tensor.shape();
    std::vector<png_bytep> rows(shape[1]);
    for (int64_t y = 0; y < shape[1]; ++y) rows[y] = picture.as<png_byte>() + y * shape[2] * 3;
    check(read_rows(rows.data()));
    read_trailer();
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return turn_upright(picture.tensor, exif_orientation(std::as_bytes(std::span(exif, size))));
  }

 private:
  void check(bool succeeded) const { require(succeeded, "damaged PNG: {}", error_); }

  bool read_header() {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_scale_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    png_set_interlace_handling(png_);
    return true;
  }

  bool read_rows(png_bytepp rows) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    png_read_update_info(png_, info_);
    png_read_image(png_, rows);
    return true;
  }

  /// EXIF data may follow the pixels. Damage there takes nothing from them.
  void read_trailer() {
    if (setjmp(png_jmpbuf(png_)) == 0) png_read_end(png_, info_);
  }

  static void on_read(png_structp png, png_bytep destination, size_t count) {
    Bytes& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "the file is cut short");
    std::memcpy(destination, rest.data(), count);
    rest = rest.subspan(count);
  }

  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  Bytes rest_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

/// `image` has its size and its format.
void encode_png(const std::filesystem::path& path, png_image image, const TensorView& pixels,
                const void* palette) {
  image.version = PNG_IMAGE_VERSION;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&image, encoded.data(), &size, 0, pixels.bytes().data(), 0,
                                palette) == 0) {
    fail(ErrorCode::Io, "{}: cannot encode the picture: {}", path.string(), image.message);
  }
  write_atomically(path, {Bytes(encoded).first(size)});
}

}  // namespace

Tensor decode_png(Bytes contents) { return PngReader(contents).read(); }

void write_png(const std::filesystem::path& path, const TensorView& picture) {
  const int64_t channels = picture.shape()[3];
  png_image image{};
  image.height = picture.shape()[1];
  image.width = picture.shape()[2];
  image.format =
      (channels >= 3 ? PNG_FORMAT_FLAG_COLOR : 0) | (channels == 4 ? PNG_FORMAT_FLAG_ALPHA : 0);
  encode_png(path, image, picture, nullptr);
}

void write_indexed_png(const std::filesystem::path& path, const TensorView& indices,
                       std::span<const std::array<std::uint8_t, 3>> palette) {
  const bool is_wide = indices.type() == DataType::U16;
  png_image image{};
  image.height = indices.shape()[0];
  image.width = indices.shape()[1];
  image.format = is_wide ? PNG_FORMAT_LINEAR_Y : PNG_FORMAT_RGB_COLORMAP;
  image.colormap_entries = is_wide ? 0 : palette.size();
  image.flags = PNG_IMAGE_FLAG_FAST;
  encode_png(path, image, indices, is_wide ? nullptr : palette.data());
}

}  // namespace ocellus
