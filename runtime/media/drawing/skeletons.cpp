#include "runtime/media/drawing/skeletons.h"

namespace ocellus::media {
namespace {

/// COCO's body: the nose; then the eyes, ears, shoulders, elbows, wrists, hips, knees and ankles,
/// the left before the right.
constexpr size_t kBodyPoints = 17;
constexpr size_t kHeadPoints = 5;
constexpr std::pair<size_t, size_t> kLimbs[] = {
    {0, 1}, {0, 2},  {1, 3},  {2, 4},  {3, 5},   {4, 6},   {5, 6},   {5, 7},   {7, 9},
    {6, 8}, {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

/// The head, the left, the right, and what joins the sides differ.
Colour colour_of_limb(size_t from, size_t to) {
  if (from < kHeadPoints) return {60, 240, 60};
  if (from % 2 != to % 2) return {255, 80, 230};
  return from % 2 == 1 ? Colour{255, 160, 0} : Colour{0, 210, 255};
}

/// A hand: the wrist; then four points for each finger, from the thumb on, and from base to tip.
constexpr std::pair<size_t, size_t> kBones[] = {
    {0, 1},   {0, 5},   {5, 9},   {9, 13},  {13, 17}, {0, 17},  {1, 2},
    {2, 3},   {3, 4},   {5, 6},   {6, 7},   {7, 8},   {9, 10},  {10, 11},
    {11, 12}, {13, 14}, {14, 15}, {15, 16}, {17, 18}, {18, 19}, {19, 20}};

/// The palm, and each finger, has its own.
Colour colour_of_bone(size_t from, size_t to) {
  constexpr std::array<Colour, 6> kParts = {{{200, 200, 200},
                                             {255, 70, 70},
                                             {255, 160, 0},
                                             {60, 240, 60},
                                             {0, 210, 255},
                                             {255, 80, 230}}};
  const auto part = [](size_t point) { return (point + 3) / 4; };
  return kParts[part(from) == part(to) ? part(from) : 0];
}

}  // namespace

std::optional<Skeleton> skeleton_for(size_t points) {
  if (points == kBodyPoints) return Skeleton{kLimbs, colour_of_limb};
  if (points == kHandPoints) return Skeleton{kBones, colour_of_bone};
  return std::nullopt;
}

}  // namespace ocellus::media
