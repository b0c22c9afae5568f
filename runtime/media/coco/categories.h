#pragma once

#include "runtime/media/coco/annotations.h"

namespace ocellus::media {

/// The category's id for each of the detector's classes, which is empty for one that has none.
/// Nothing if each class's number is its id. Throws where the ids are in doubt.
std::optional<std::vector<std::string>> coco_category_ids(
    const Model& detector, const std::optional<CocoAnnotations>& annotations);

}  // namespace ocellus::media
