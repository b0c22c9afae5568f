// Frames, and pictures in files.
#pragma once

#include <ocellus/import.h>

namespace ocellus::media {

/// A picture, or one frame of a video, upright and with its planes as they were decoded. Copies
/// share the pixels.
struct Frame {
  /// u8 [1, rows, columns, channels], as PixelFormat lists them. Their rows may be padded.
  std::vector<TensorView> planes;
  FrameSource source;
  std::shared_ptr<const void> memory;  ///< Keeps the planes alive, unless the caller does.
  /// Its place in its source, from 0. Frames that were skipped or dropped count.
  std::int64_t number = 0;
  double time = 0;   ///< In seconds from its source's first frame.
  std::string file;  ///< Of a picture in a folder.
  /// Why that picture cannot be read. The frame then has no planes.
  std::string error;
  /// How much wider than its source's a video shows its pixels. It undoes a network's stretch.
  double widening = 1;

  FrameSize size() const { return {planes.at(0).shape()[2], planes.at(0).shape()[1]}; }
};

/// An RGB frame, turned upright by the file's EXIF data.
Frame read_picture(const std::filesystem::path& path);
/// A view, which keeps nothing alive, of u8 [H, W, C], [1, H, W, C] or [H, W], with any strides. C
/// is 3, or 1 for grey, or 4 with an alpha that is left out.
Frame as_frame(const TensorView& pixels, ChannelOrder order = ChannelOrder::Rgb);
/// u8 [H, W, 3].
Tensor to_rgb(const Frame& frame);
/// Whether the extension is .png, .jpg or .jpeg.
bool is_picture_name(const std::filesystem::path& path);
/// Writes a .png or a .jpg file, whole or not at all.
void write_picture(const std::filesystem::path& path, const Frame& frame);

}  // namespace ocellus::media
