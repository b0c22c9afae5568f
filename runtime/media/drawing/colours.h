#pragma once

#include <ocellus/media/result.h>

#include <array>

namespace ocellus::media {

/// Red, green and blue, in sRGB.
using Colour = std::array<std::uint8_t, 3>;

constexpr Colour kBlack = {0, 0, 0};
constexpr Colour kWhite = {255, 255, 255};

Colour colour_of_class(std::int64_t index);
/// Likewise, but colours do not repeat, since nothing else tells a map's classes apart.
Colour colour_in_map(std::int64_t index);
/// Whether it is class 0, and its label says that it is the background, which has no colour.
bool is_background(const ClassArea& area);

/// White or black, with a contrast of at least 4.5 to 1, as WCAG asks of text.
Colour legible_on(const Colour& background);

/// Y, U and V, in the source's matrix and range.
std::array<std::uint8_t, 3> yuv_of(const Colour& colour, const FrameSource& source);

}  // namespace ocellus::media
