// Has a segmenter choose each pixel's class on the device.
#pragma once

#include <ocellus/media/class_map.h>

namespace ocellus::media {

/// As with_class_map, but the model's outputs stay. The classes follow them as kAddedClassMapName,
/// unless the first output holds them, and find_class_map is sure of that.
Model with_added_class_map(const Model& segmenter);

/// Throws unless there are none, or one for each class. A label too many is not dropped, as a
/// classifier's may be: a segmenter's background is a class, and a list often ends in "void".
void check_map_labels(const Model& segmenter, std::optional<std::int64_t> classes);

}  // namespace ocellus::media
