// The importers: the library ocellus::import.
#pragma once

#include <ocellus/custom_operator.h>
#include <ocellus/model.h>

namespace ocellus {

struct ImportOptions {
  /// Searched, with their sub-folders, for a file that a graph description names and that does not
  /// lie beside it.
  std::vector<std::filesystem::path> weight_folders;
  /// Of a TFLite file: the one to run, which also names the inputs and outputs. With none,
  /// "serving_default" runs, or else the first graph, and they have their tensors' names.
  std::string signature;
  /// For the file's nodes of these names.
  std::vector<CustomOperator> operators;
  /// A file with unknown nodes is refused, unless this is set. Its model can then be inspected, cut
  /// before them by with_outputs, or given their operators by with_operators.
  bool keeps_unknown_nodes = false;
};

/// Reads an .onnx or .tflite file, a .json graph description or an .ocel file.
Model import_model(const std::filesystem::path& path, const ImportOptions& options = {});
/// Copies the contents of an .onnx, .tflite or .ocel file. An ONNX model must hold its own weights.
Model import_bytes(std::span<const std::byte> contents, const ImportOptions& options = {});
/// Reads a graph description from its text. The paths in it are relative to the current folder.
Model import_json(std::string_view text, const ImportOptions& options = {});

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

struct FrameSize {
  std::int64_t width = 0;
  std::int64_t height = 0;

  bool operator==(const FrameSize&) const = default;
};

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
  Corner,     ///< All of the frame, in the top left corner.
};

enum class Interpolation : std::uint8_t {
  Bilinear,
  Bicubic,  ///< Pillow's, which antialiases, and gives whole levels.
};

/// Where a centre crop starts, if an odd number of pixels is cut off.
enum class CropRounding : std::uint8_t {
  Even,  ///< At the even one of the two nearest pixels, as in torchvision and timm.
  Down,  ///< At the first of them, as in transformers.
};

/// How a network wants its pictures.
struct Preprocessing {
  /// In the network's channel order: one value, or one for each channel. They are for levels of
  /// 0..1 if a mean lies between 0 and 1 or a deviation is under 1, and else for 0..255. A mix is
  /// refused. If one is empty it is the input's own, which a TFLite file's metadata may give; else
  /// 0 or 1.
  std::vector<float> mean;
  std::vector<float> std;
  ChannelOrder order = ChannelOrder::Rgb;
  /// The inputs to feed this way. Empty: every input that is an image of 1 or 3 channels.
  std::vector<std::string> inputs;
  FrameSource source;
  Fit fit = Fit::Stretch;
  float pad = 0;  ///< The level of a letterbox's bars, on the 0..255 scale.
  /// Average all the pixels under each sample when shrinking, as Pillow and torchvision do.
  bool antialias = true;
  /// Round the fitted frame's size and place to whole pixels of the network's image.
  bool whole_pixels = false;
  /// Take any number of frames of one size in a run, along the planes' first axis. The outputs then
  /// have a row for each. A Predictor also batches frames of different sizes.
  bool batch = false;
  Interpolation interpolation = Interpolation::Bilinear;
  /// The frame is fitted to this size, and the network sees the centre of that. With Fit::Crop,
  /// 256x256 makes the shorter side 256. The other fit that it takes is Fit::Stretch.
  std::optional<FrameSize> resize;
  /// Another way to give `resize` for Fit::Crop: the network's size over this, rounded down.
  std::optional<double> crop_fraction;
  CropRounding crop_rounding = CropRounding::Even;
  /// The network's size, for an input that leaves it open. An input of another size is refused.
  std::optional<FrameSize> size;
  /// Round an antialiased bilinear result to whole levels too, as Pillow does.
  bool whole_levels = false;
};

/// Reads transformers' preprocessor_config.json or timm's config.json, or finds one in a folder.
/// If it has a step that Preprocessing lacks, the Error names the step.
Preprocessing read_preprocessing(const std::filesystem::path& path);

/// A model whose image inputs take frames of any size. On the device they are converted to RGB,
/// fitted to the network's size, normalised, laid out as it expects, and quantised with its input's
/// scale and zero point.
Model with_preprocessing(const Model& model, const Preprocessing& preprocessing);

/// For a model that takes frames already, such as a recipe: one that takes them in another format.
Model with_source(const Model& model, const FrameSource& source);

enum class DetectorFamily : std::uint8_t {
  Yolo,  ///< YOLOv5 and later, and YOLO-NAS: boxes, oriented boxes, pose and segmentation.
  Yolox,
  Detr,  ///< DETR and its descendants, such as RT-DETR, D-FINE and RF-DETR.
};

/// How to make a pipeline of a detector's network. What is unset is as is usual for its family.
struct Detection {
  DetectorFamily family = DetectorFamily::Yolo;
  std::optional<float> score;             ///< A box's score must be above this.
  std::optional<float> iou;               ///< A box that overlaps a better one by more is removed.
  std::optional<std::int64_t> max_boxes;  ///< In a frame.
  bool across_classes = false;            ///< Whether a box removes those of other classes too.
  bool full_masks = false;                ///< Masks have the frame's size, and not the network's.
  std::optional<Preprocessing> preprocessing;
  // For a network that is refused because its file leaves these open.
  std::string head;   ///< The output that holds the boxes.
  Shape point_shape;  ///< How many key points a box has, and how many fields each.
};

/// The family of a detector's network, if its file leaves no doubt of it. Nothing for any other
/// model, and for a whole detector.
std::optional<DetectorFamily> recognise_family(const Model& network);

/// What the family's networks are trained with. Start from this to change a part of it.
Preprocessing usual_preprocessing(const Model& network, DetectorFamily family);

/// A model from frames to `boxes`, `scores` and `classes`; and `points`, `corners` or `masks` if
/// the network has that task, and `frames` for a batch. Its constants `score_threshold` and
/// `iou_threshold` can be made inputs by Model::with_inputs.
Model with_detection(const Model& network, const Detection& detection);

/// Whether it is a whole detector, from with_detection or from a description: it selects boxes with
/// classes, and has outputs called `boxes`, `scores` and `classes`.
bool is_detector(const Model& model);

/// A detector that gives only boxes of these classes, each a label or else a number. The others are
/// dropped on the device, before suppression. It replaces any earlier choice. The choice is the
/// constant `wanted_classes`, u8 with a 1 for each, which Model::with_inputs can make an input.
Model with_classes(const Model& detector, const std::vector<std::string>& classes);

struct Tiling {
  /// A tile's longer side, in the frame's pixels. By default a tile has the network's size.
  std::optional<std::int64_t> side;
  float overlap = 0.2F;  ///< The least share of its side that a tile has in common with the next.
  /// In a frame. By default ten times as many as the detector gives, or three times with masks.
  std::optional<std::int64_t> max_boxes;
};

/// A detector that finds small objects in large frames. Its network runs on overlapping tiles and
/// on the whole frame, and their boxes are merged on the device. Its inputs and outputs stay.
Model with_tiles(const Model& detector, const Tiling& tiling = {});

struct Cropping {
  float margin = 0;  ///< Added on each side of a box, as a share of its width or height.
};

/// A detector that runs `second` on each box's crop of the frame. `second` needs its preprocessing:
/// from with_preprocessing, or from its file's metadata; a u8 input otherwise takes plain levels.
/// Its output NAME becomes `second/NAME`, with a row for each box. A classifier also gives
/// `second_classes` and `second_scores`, the best class and its probability.
Model with_second_model(const Model& detector, const Model& second, const Cropping& cropping = {});

/// The labels that the second model had.
std::vector<std::string> second_labels(const Model& model);

}  // namespace ocellus
