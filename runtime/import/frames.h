// The inputs through which a model takes a camera's frames.
#pragma once

#include <ocellus/import.h>

#include <array>

#include "graph/model/graph.h"
#include "runtime/option_names.h"

namespace ocellus {

// In the order of each enum.
constexpr std::array<std::string_view, 8> kPixelFormatNames = {"rgb",  "bgr",  "grey", "nv12",
                                                               "nv21", "i420", "yuyv", "uyvy"};
constexpr std::array<std::string_view, 3> kMatrixNames = {"bt601", "bt709", "bt2020"};
constexpr std::array<std::string_view, 2> kRangeNames = {"limited", "full"};
constexpr std::array<std::string_view, 2> kOrderNames = {"rgb", "bgr"};
constexpr std::array<std::string_view, 4> kFitNames = {"stretch", "letterbox", "crop", "corner"};
constexpr std::array<std::string_view, 3> kFamilyNames = {"yolo", "yolox", "detr"};

/// The shape of each plane. A raw frame holds them one after another.
std::vector<Shape> plane_shapes(PixelFormat format, FrameSize size);

struct FrameInput {
  std::string name;                 ///< What the planes' names start with.
  std::vector<std::string> planes;  ///< Inputs of the graph.
  FrameSource source;
  /// The node that converts them. Without one, the input is a u8 picture that is used as it is.
  std::optional<size_t> converter;
  bool is_batch = false;  ///< Whether it takes any number of frames.
};

/// In the order of the graph's inputs. u8 pictures count only if nothing is converted.
std::vector<FrameInput> find_frame_inputs(const Graph& graph);

/// The name of the frame as [N, H, W, 3].
const std::string& picture_of(const Graph& graph, const FrameInput& frame);

/// The CropResize that fits the frame to the network's size. Null if there is none.
const Node* find_fitting(const Graph& graph, const FrameInput& frame);

/// Replaces the inputs `old_inputs` by the planes of a frame called `name`, and gives the node that
/// converts those to f32 [N, H, W, 3], which is called `rgb`.
Node take_frames(Graph& graph, const std::vector<std::string>& old_inputs, const std::string& name,
                 const FrameSource& source, const std::string& rgb, bool is_batch = false);

/// Has the graph's nodes and outputs use `to` wherever they used the input `from`.
void redirect_input(Graph& graph, const std::string& from, const std::string& to);

/// Likewise for any tensor that is no input.
void rename_tensor(Graph& graph, const std::string& from, const std::string& to);

Model with_source(const Model& model, const FrameInput& frame, const FrameSource& source);

}  // namespace ocellus
