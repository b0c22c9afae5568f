#include "runtime/media/pictures/jpeg.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// After <cstdio>, which it needs and does not include.
#include <jerror.h>
#include <jpeglib.h>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

/// From inks to levels of light. Each ink is stored inverted, as Adobe's programs write it.
void inks_to_rgb(const JSAMPLE* inks, JSAMPLE* pixels, size_t count) {
  for (size_t i = 0; i < count * 3; ++i)
    pixels[i] = (inks[i / 3 * 4 + i % 3] * inks[i / 3 * 4 + 3] + 127) / 255;
}

/// libjpeg's failures end in a longjmp, so each step that can fail is a function without locals
/// that need destroying.
class JpegReader {
 public:
  JpegReader() {
    decoder_.err = jpeg_std_error(&errors_);
    decoder_.client_data = this;
    errors_.error_exit = on_error;
    // Missing data is a mere warning to libjpeg, which would fill the rest in grey. At the file's
    // end it supplies the end marker, which may be all that is missing.
    errors_.emit_message = [](j_common_ptr decoder, int) {
      const int code = decoder->err->msg_code;
      if (code == JWRN_JPEG_EOF) static_cast<JpegReader*>(decoder->client_data)->has_ended_ = true;
      if (code == JWRN_HIT_MARKER) on_error(decoder);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&decoder_); }

  Tensor read(Bytes contents) {
    check(read_header(contents));
    const int64_t orientation = read_orientation();
    const NewTensor picture = allocate_picture(decoder_.image_height, decoder_.image_width);
    if (decoder_.out_color_space == JCS_CMYK) inks_.resize(size_t{decoder_.image_width} * 4);
    check(read_rows(picture.as<JSAMPLE>()));
    check(!has_ended_ || has_every_scan());
    return turn_upright(picture.tensor, orientation);
  }

  std::optional<media::Frame> read_centre(Bytes contents, const MarginRule& rule,
                                          std::vector<std::uint8_t>& scratch) {
    check(read_header(contents));
    if (decoder_.out_color_space == JCS_CMYK) return std::nullopt;
    const int64_t width = decoder_.image_width;
    const int64_t height = decoder_.image_height;
    check_picture_size(height, width);
    const int64_t orientation = read_orientation();
    const bool is_turned = orientation >= 5 && orientation <= 8;
    auto [left, top] = rule(is_turned ? FrameSize{height, width} : FrameSize{width, height});
    if (is_turned) std::swap(left, top);
    // The chroma at the edge of what is decoded lacks its neighbours.
    constexpr int64_t kSpareColumns = 16;
    auto first = static_cast<JDIMENSION>(std::max<int64_t>(left - kSpareColumns, 0));
    check(start_columns(&first, static_cast<JDIMENSION>(width - 2 * int64_t{first})));
    const int64_t stride = int64_t{decoder_.output_width} * 3;
    const int64_t rows = height - 2 * top;
    if (std::ssize(scratch) < (rows + 1) * stride) {
      scratch.clear();
      scratch.resize((rows + 1) * stride);
    }
    // Only the last rows can show whether a file without its end marker is cut short.
    const bool is_whole = std::ranges::equal(contents.last(2), bytes_of("\xff\xd9"));
    check(read_band(scratch.data(), top, rows, is_whole ? height - top : height));
    check(!has_ended_ || has_every_scan());
    const TensorView centre(scratch.data() + (left - first) * 3, {1, rows, width - 2 * left, 3},
                            {rows * stride, stride, 3, 1});
    if (orientation < 2 || orientation > 8) return media::Frame{.planes = {centre}};
    const Tensor upright = turn_plane(centre, orientation);
    return media::Frame{.planes = {upright}, .memory = TensorAccess::owner(upright)};
  }

 private:
  static constexpr const char* kCutShort = "the file is cut short";

  void check(bool succeeded) const {
    require(succeeded, "cannot decode the JPEG: {}", has_ended_ ? kCutShort : message_.data());
  }

  int64_t read_orientation() const {
    int64_t orientation = 1;
    for (const auto* marker = decoder_.marker_list; marker != nullptr && orientation == 1;
         marker = marker->next) {
      orientation = exif_orientation(std::as_bytes(std::span(marker->data, marker->data_length)));
    }
    return orientation;
  }

  /// A file that ends between two scans brings no warning. Nor does one in arithmetic coding,
  /// wherever it ends.
  bool has_every_scan() const {
    for (int i = 0; i < decoder_.num_components; ++i) {
      // A component gets its table at its first scan; coef_bits counts the bits yet to come.
      if (decoder_.comp_info[i].quant_table == nullptr) return false;
      if (decoder_.coef_bits != nullptr && std::ranges::count(decoder_.coef_bits[i], 0) < DCTSIZE2)
        return false;
    }
    return decoder_.arith_code == FALSE;
  }

  bool read_header(Bytes contents) {
    if (setjmp(failure_) != 0) return false;
    jpeg_create_decompress(&decoder_);
    jpeg_mem_src(&decoder_, reinterpret_cast<const unsigned char*>(contents.data()),
                 contents.size());
    jpeg_save_markers(&decoder_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&decoder_, TRUE);
    decoder_.out_color_space = decoder_.num_components == 4 ? JCS_CMYK : JCS_RGB;
    return true;
  }

  bool read_rows(JSAMPLE* pixels) {
    if (setjmp(failure_) != 0) return false;
    jpeg_start_decompress(&decoder_);
    while (decoder_.output_scanline < decoder_.output_height) {
      JSAMPLE* row = pixels + size_t{decoder_.output_scanline} * decoder_.output_width * 3;
      JSAMPLE* decoded = inks_.empty() ? row : inks_.data();
      jpeg_read_scanlines(&decoder_, &decoded, 1);
      inks_to_rgb(inks_.data(), row, inks_.size() / 4);
    }
    return true;
  }

  /// `first` moves left, to the start of a block.
  bool start_columns(JDIMENSION* first, JDIMENSION count) {
    if (setjmp(failure_) != 0) return false;
    jpeg_start_decompress(&decoder_);
    JDIMENSION columns = count;
    if (*first > 0) jpeg_crop_scanline(&decoder_, first, &columns);
    return true;
  }

  /// Keeps so many `rows` from `top` on. Those from there up to `end` go to one further row.
  bool read_band(JSAMPLE* pixels, int64_t top, int64_t rows, int64_t end) {
    if (setjmp(failure_) != 0) return false;
    if (top > 0) jpeg_skip_scanlines(&decoder_, static_cast<JDIMENSION>(top));
    while (decoder_.output_scanline < end) {
      JSAMPLE* row = pixels + std::min(decoder_.output_scanline - top, rows) *
                                  int64_t{decoder_.output_width} * 3;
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
  std::vector<JSAMPLE> inks_;  ///< One row, of a CMYK picture.
  bool has_ended_ = false;     ///< Whether the file has, before its end marker.
  std::jmp_buf failure_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

Tensor decode_jpeg(Bytes contents) { return JpegReader().read(contents); }

std::optional<media::Frame> decode_jpeg_centre(Bytes contents, const MarginRule& margins,
                                               std::vector<std::uint8_t>& scratch) {
  if (contents.size() < 3 || !std::ranges::equal(contents.first(3), bytes_of("\xff\xd8\xff")))
    return std::nullopt;
  return JpegReader().read_centre(contents, margins, scratch);
}

}  // namespace ocellus
