// Models that give detections, whether with_detection has made them or a description.
#pragma once

#include <ocellus/import.h>

#include <array>
#include <variant>

namespace ocellus {

/// The constants that with_detection keeps its thresholds in: that of the score, and that of the
/// IoU.
constexpr std::array<const char*, 2> kThresholdNames = {"score_threshold", "iou_threshold"};

/// The constant that with_classes keeps its choice in.
constexpr const char* kWantedClassesName = "wanted_classes";
/// The constants that a caller makes inputs of, so that other values need no other plan.
constexpr std::array<const char*, 3> kSettingNames = {kThresholdNames[0], kThresholdNames[1],
                                                      kWantedClassesName};

/// A class's number, or a text as with_classes takes it.
using ClassChoice = std::variant<int64_t, std::string>;
Model with_chosen_classes(const Model& detector, const std::vector<ClassChoice>& classes);

/// What recognise_family gives. Throws, with what to pass, if that is nothing.
DetectorFamily certain_family(const Model& network);

/// Nothing if the model does not say.
std::optional<size_t> count_detector_classes(const Model& model);

}  // namespace ocellus
