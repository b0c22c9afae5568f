// The decoders of pictures. Each gives RGB u8 [1, height, width, 3], upright and without alpha.
#pragma once

#include <array>

#include "graph/base/files.h"
#include "graph/base/tensors.h"

namespace ocellus {

/// Picks the decoder by the contents, since a JPEG is often saved as .png. Nothing if they are in
/// none of these formats.
std::optional<Tensor> decode_picture(const MappedFile& file);
/// By its extension. The formats that nothing decodes count too, so that such a picture is an error
/// and is not passed over.
bool is_picture_file(const std::filesystem::path& path);
/// By its extension too. Most are TIFF files whose first page is a thumbnail.
bool is_camera_raw(const std::filesystem::path& path);
/// By its first bytes, for a picture whose name does not tell.
bool starts_as_picture(const std::filesystem::path& path);

Tensor decode_bmp(Bytes contents);
Tensor decode_jpeg(Bytes contents);
Tensor decode_png(Bytes contents);
Tensor decode_tiff(Bytes contents);
Tensor decode_webp(Bytes contents);

/// `picture` is dense u8 [1, height, width, channels].
void write_png(const std::filesystem::path& path, const TensorView& picture);
/// Likewise, of 1 or 3 channels.
void write_jpeg(const std::filesystem::path& path, const TensorView& picture);
/// `indices` is dense [height, width]: u8, with 256 RGB colours; or u16, which is written as grey.
void write_indexed_png(const std::filesystem::path& path, const TensorView& indices,
                       std::span<const std::array<std::uint8_t, 3>> palette);

/// From 1, which is upright, to 8. It is 1 if the data does not say.
int64_t exif_orientation(Bytes exif);
Tensor turn_upright(const Tensor& stored, int64_t orientation);
/// Likewise for u8 [1, height, width, channels] of up to 3 channels, whose rows may be padded.
Tensor turn_plane(const TensorView& stored, int64_t orientation);

constexpr int64_t kMaxPixels = int64_t{1} << 28;
/// Throws if a picture of this size is past the limit.
void check_picture_size(int64_t height, int64_t width);
NewTensor allocate_picture(int64_t height, int64_t width);

}  // namespace ocellus
