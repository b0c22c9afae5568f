// Heads that give their boxes as two corners. The members that name outputs hold their positions.
#pragma once

#include "runtime/import/detectors/head.h"

namespace ocellus {

/// [1, N, 4], [1, N] and [1, N], and perhaps how many of the N are in use.
struct SeparateLists {
  size_t boxes = 0;
  size_t scores = 0;
  size_t classes = 0;
  std::optional<size_t> count;
};
std::optional<SeparateLists> find_separate_lists(const Network& network);
Head add_separate_lists(Network& network, const SeparateLists& lists);

/// [N, 7]: the frame's number and a box, and then the class and the score, as in YOLOv7, or the
/// score and the class, as in YOLO-NAS.
struct RowsOfSeven {
  size_t output = 0;
  int64_t class_field = 5;
};
std::optional<RowsOfSeven> find_rows_of_seven(Network& network);
Head add_rows_of_seven(Network& network, const RowsOfSeven& found);

/// [1, N, 4] in pixels and [1, N, classes], before suppression.
struct BoxesAndChances {
  size_t boxes = 0;
  size_t chances = 0;
};
std::optional<BoxesAndChances> find_boxes_and_chances(Network& network);
Head add_boxes_and_chances(Network& network, const BoxesAndChances& found);

/// Whether it gives one of these, in a way that only a YOLO's exporter does.
bool gives_lists_of_a_yolo(Network& network);

}  // namespace ocellus
