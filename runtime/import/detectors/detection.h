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

constexpr std::string_view kMergeTiles = "ocellus.MergeTiles";
/// Whether with_tiles has made it.
bool has_tiles(const Model& model);

/// Starts the name of each of a second model's own outputs.
constexpr std::string_view kSecondPrefix = "second/";
constexpr const char* kSecondClassesName = "second_classes";
constexpr const char* kSecondScoresName = "second_scores";
/// The entry of a graph's metadata that holds the label of one of its second model's classes.
inline std::string second_label_key(int64_t number) {
  return "second_label/" + std::to_string(number);
}
/// with_preprocessing for a second model. It throws if nothing says how a picture is scaled.
Model with_second_preprocessing(const Model& network, const Preprocessing& how);

/// Nothing if the model does not say.
std::optional<size_t> count_detector_classes(const Model& model);

}  // namespace ocellus
