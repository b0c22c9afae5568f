// Models that give detections, whether with_detection has made them or a description.
#pragma once

#include <ocellus/import.h>

#include <array>

namespace ocellus {

/// The constants that with_detection keeps its thresholds in: that of the score, and that of the
/// IoU.
constexpr std::array<const char*, 2> kThresholdNames = {"score_threshold", "iou_threshold"};

/// Whether it selects boxes with classes, and has outputs called boxes, scores and classes.
bool is_detector(const Model& model);

/// Nothing if the model does not say.
std::optional<size_t> count_detector_classes(const Model& model);

}  // namespace ocellus
