// The importers: the library ocellus::import.
#pragma once

#include <ocellus/model.h>

namespace ocellus {

/// Reads an .onnx or .tflite file, a .json graph description or an .ocel file.
Model import_model(const std::filesystem::path& path);

enum class ChannelOrder : std::uint8_t { Rgb, Bgr };

/// How a network wants its pictures.
struct Preprocessing {
  /// On the 0..255 scale, in the network's channel order: one value, or one for each channel.
  std::vector<float> mean = {0};
  std::vector<float> std = {1};
  ChannelOrder order = ChannelOrder::Rgb;
  /// The inputs to feed this way. Empty: every input that is an image of 1 or 3 channels.
  std::vector<std::string> inputs;
};

/// A model whose image inputs take RGB pictures of any size, as u8 [1, height, width, 3]. On the
/// device they are stretched to the network's size, normalised, laid out as it expects, and
/// quantised with its input's scale and zero point.
Model with_preprocessing(const Model& model, const Preprocessing& preprocessing);

}  // namespace ocellus
