// What a model has found in a frame. Places are in the frame's pixels.
#pragma once

#include <ocellus/device.h>
#include <ocellus/media/frame.h>

#include <array>

namespace ocellus::media {

struct Point {
  double x = 0;
  double y = 0;
};

/// A class, and how likely it is.
struct Category {
  std::int64_t index = 0;
  std::string label;  ///< Empty if the model has no labels.
  double score = 0;

  std::string name() const { return label.empty() ? "class " + std::to_string(index) : label; }
};

/// One box of a detector.
struct Detected : Category {
  std::array<double, 4> box{};  ///< x0, y0, x1, y1.
  /// Of an oriented box, in order around it. `box` encloses them.
  std::optional<std::array<Point, 4>> corners;
  /// Key points: x, y and any further fields, such as a confidence.
  std::vector<std::vector<double>> points;
  /// u8 [h, w], of 0 and 255. It spans the whole frame.
  std::optional<Tensor> mask;
  /// The best class of a second model, which has run on the box.
  std::optional<Category> second;
  std::optional<std::int64_t> track;  ///< From 1.
  std::vector<Point> trail;           ///< The track's latest places, the oldest first.
  double least_confidence = 0.5;      ///< A key point with less is not drawn.
};

/// The part of a frame that has one class.
struct ClassArea {
  std::int64_t index = 0;
  std::string label;  ///< Empty if the model has no labels.
  std::int64_t pixels = 0;
  double share = 0;  ///< Of all the frame's pixels.

  std::string name() const { return Category{index, label}.name(); }
};

/// What a semantic segmenter gives. A pixel has the class of the cell that its centre lies in, and
/// <ocellus/media/class_map.h> makes an array or a file of those.
struct ClassMap {
  Tensor cells;  ///< u8 [h, w]; or u16, for more than 255 classes.
  /// x0, y0, x1, y1 of all the cells. A letterbox reaches past the frame, and a crop leaves some
  /// out.
  std::array<double, 4> box{};
  FrameSize frame;
  std::vector<ClassArea> areas;  ///< Of the classes in the frame, the largest first.

  /// The value of a pixel without a class, such as one that a crop leaves out.
  std::int64_t no_class() const { return cells.type() == DataType::U8 ? 255 : 65535; }
};

struct Line {
  Point from;
  Point to;
};

/// The crossings so far.
struct LineCount {
  Line line;
  std::int64_t in = 0;
  std::int64_t out = 0;
};

using Polygon = std::vector<Point>;

/// A track that is inside a zone.
struct Stay {
  std::int64_t track = 0;
  double seconds = 0;  ///< Since it has entered.
};

struct ZoneCount {
  Polygon zone;
  std::vector<Stay> inside;
  std::int64_t visitors = 0;  ///< The tracks that have been inside so far.
};

struct Result {
  Frame frame;
  std::size_t stream = 0;  ///< Its source's place among several.
  /// Why a picture of a folder, or one of several sources, has failed. There are no outputs then.
  std::string error;
  Tier tier = Tier::Device;
  std::vector<TensorInfo> infos;  ///< Of the outputs, with the shapes that came out.
  std::vector<Tensor> outputs;
  std::optional<std::vector<Detected>> detections;  ///< Of a detector or MoveNet, the best first.
  std::vector<LineCount> lines;
  std::vector<ZoneCount> zones;
  std::optional<ClassMap> class_map;  ///< Of a semantic segmenter.
};

}  // namespace ocellus::media
