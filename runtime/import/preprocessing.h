#pragma once

#include <ocellus/import.h>

#include <array>

#include "graph/model/graph_editor.h"

namespace ocellus {

constexpr std::array<std::string_view, 2> kInterpolationNames = {"bilinear", "bicubic"};
/// Of a network's picture, and of the resized one before a crop.
constexpr int64_t kLongestSide = 1 << 16;
constexpr double kLeastCropFraction = 0.01;

/// What a flag or a keyword does. Each replaces the other, and sets the fit that it implies.
/// `sides` is the shorter side, or a width and a height.
void set_resize(Preprocessing& how, const std::vector<int64_t>& sides);
void set_crop_fraction(Preprocessing& how, double fraction);

/// Gives the image input the size of the preprocessing, if that has one.
void fix_picture_size(TensorInfo& input, const Preprocessing& how);

/// Ends the name of the constant by which frames become grey, for a network of one channel.
constexpr const char* kLumaName = "luma";

/// The names of the tensors that lead from a frame to a network's input.
struct PreprocessedInput {
  std::string frame;  ///< f32 [N, H, W, 3].
  std::string view;   ///< From FitBox, if the network has a size.
};

/// Has the network run on each frame of a batch, and gives its outputs a row for each.
/// The caller then adds the EachSample in front of the network.
void join_samples(GraphEditor& builder);

/// For a u8 input whose file does not say how to normalise: a picture's levels become its values.
Model with_plain_levels(const Model& model, const std::string& name);

/// What with_preprocessing does, for each input in turn.
std::vector<PreprocessedInput> add_preprocessing(GraphEditor& builder,
                                                 const Preprocessing& preprocessing);

}  // namespace ocellus
