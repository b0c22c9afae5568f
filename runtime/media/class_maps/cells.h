// Lays a class map's cells on the pixels of its frame.
#pragma once

#include <ocellus/media/class_map.h>

#include <functional>

namespace ocellus::media {

/// What cells of u8 and of u16 hold where there is no class.
constexpr int kNoNarrowClass = 255;
constexpr int kNoWideClass = 65535;

/// Of a model's `classes`, with `height` x `width` elements of any type, which lie in `box`.
ClassMap make_class_map(const Tensor& classes, FrameSize sides, const std::array<double, 4>& box,
                        FrameSize frame, const std::vector<std::string>& labels);

/// Pixels of a row that have one class.
struct ClassRun {
  int left = 0;
  int right = 0;  ///< Past the last.
  int index = 0;
};

/// Visits the frame's rows from `top` up to `bottom` that lie in one row of cells, from the top
/// down. Pixels without a class are in no run.
void for_each_band(
    const ClassMap& map,
    const std::function<void(int top, int bottom, std::span<const ClassRun>)>& visit);

}  // namespace ocellus::media
