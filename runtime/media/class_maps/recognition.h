// Tells which output of a model is a segmenter's, and how it is laid out.
#pragma once

#include <ocellus/import.h>

namespace ocellus::media {

constexpr const char* kClassMapName = "class_map";
/// Of a class map that is added behind a model's own outputs. A Result does not list it.
constexpr const char* kAddedClassMapName = "ocellus/class_map";

/// An output that has the proportions of the network's image.
struct MapOutput {
  enum class Holds : std::uint8_t {
    Classes,
    Scores,  ///< A channel for each class.
    Chance,  ///< One channel, from a sigmoid: that of the second of two classes.
    Levels,  ///< Any other single channel of real numbers.
  };

  std::size_t position = 0;
  Holds holds = Holds::Classes;
  std::size_t row_axis = 1;             ///< That of the columns is the next.
  std::optional<std::int64_t> classes;  ///< Of Scores and Chance.
  bool has_doubtful_axes = false;       ///< Whether the classes could as well be last.
};

/// The size of the network's image, if it has a fixed one.
std::optional<FrameSize> network_size(const Model& model);
bool takes_image(const Model& model);

/// The output that is called a class map; or else the first, if its type and shape allow one.
std::optional<MapOutput> find_map_output(const Model& model);

/// That output, if its name, the model's labels or an ArgMax leave no doubt that it is a class map.
std::optional<MapOutput> find_class_map(const Model& model);

/// Nothing if the model does not show it.
std::optional<std::int64_t> count_map_classes(const Model& model, const MapOutput& map);

/// The operator that computes the output's values, behind those that move or resize them.
std::string last_operator(const Model& model, const MapOutput& map);

}  // namespace ocellus::media
