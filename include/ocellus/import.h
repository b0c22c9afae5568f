// The importers: the library ocellus::import.
#pragma once

#include <ocellus/model.h>

namespace ocellus {

struct ImportOptions {
  /// Searched, with their sub-folders, for a file that a graph description names and that does not
  /// lie beside it.
  std::vector<std::filesystem::path> weight_folders;
  /// Of a TFLite file: the one to run, which also names the inputs and outputs. With none,
  /// "serving_default" runs, or else the first graph, and they have their tensors' names.
  std::string signature;
};

/// Reads an .onnx or .tflite file, a .json graph description or an .ocel file.
Model import_model(const std::filesystem::path& path, const ImportOptions& options = {});
/// Copies the contents of an .onnx, .tflite or .ocel file. An ONNX model must hold its own weights.
Model import_bytes(std::span<const std::byte> contents);

/// The signatures of a TFLite file. Other formats have none.
std::vector<std::string> list_signatures(const std::filesystem::path& path);

/// A frame is one u8 input for each plane. For an input called `image`, with h and w the halves of
/// H and W rounded up:
enum class PixelFormat : std::uint8_t {
  Rgb,   ///< image [1, H, W, 3]
  Bgr,   ///< image [1, H, W, 3]
  Grey,  ///< image [1, H, W, 1]
  Nv12,  ///< image_y [1, H, W, 1], image_uv [1, h, w, 2]
  Nv21,  ///< image_y [1, H, W, 1], image_vu [1, h, w, 2]
  I420,  ///< image_y [1, H, W, 1], image_u [1, h, w, 1], image_v [1, h, w, 1]
  Yuyv,  ///< image [1, H, W, 2]
  Uyvy,  ///< image [1, H, W, 2]
};
enum class YuvMatrix : std::uint8_t { Bt601, Bt709, Bt2020 };
enum class YuvRange : std::uint8_t { Limited, Full };

/// What a camera delivers.
struct FrameSource {
  PixelFormat format = PixelFormat::Rgb;
  YuvMatrix matrix = YuvMatrix::Bt601;
  YuvRange range = YuvRange::Limited;
  /// Grey levels span 0..255 whatever `range` says, unless this is set. Then they span 16..235.
  bool is_limited_grey = false;

  bool operator==(const FrameSource&) const = default;
};

enum class ChannelOrder : std::uint8_t { Rgb, Bgr };

/// How a frame of other proportions gets the network's.
enum class Fit : std::uint8_t {
  Stretch,
  Letterbox,  ///< All of the frame, centred between two bars.
  Crop,       ///< As much of its centre as fits.
};

/// How a network wants its pictures.
struct Preprocessing {
  /// On the 0..255 scale, in the network's channel order: one value, or one for each channel.
  /// If one is empty it is the input's own, which a TFLite file's metadata may give; else 0 or 1.
  std::vector<float> mean = {0};
  std::vector<float> std = {1};
  ChannelOrder order = ChannelOrder::Rgb;
  /// The inputs to feed this way. Empty: every input that is an image of 1 or 3 channels.
  std::vector<std::string> inputs;
  FrameSource source;
  Fit fit = Fit::Stretch;
  float pad = 0;  ///< The level of a letterbox's bars, on the 0..255 scale.
  /// Average all the pixels under each sample when shrinking, as Pillow and torchvision do.
  bool antialias = false;
};

/// A model whose image inputs take frames of any size. In one kernel they are converted to RGB,
/// fitted to the network's size, normalised, laid out as it expects, and quantised with its input's
/// scale and zero point.
Model with_preprocessing(const Model& model, const Preprocessing& preprocessing);

/// For a model that takes frames already, such as a recipe: one that takes them in another format.
Model with_source(const Model& model, const FrameSource& source);

}  // namespace ocellus
