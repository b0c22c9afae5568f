#include "runtime/media/drawing/colours.h"

#include <algorithm>
#include <cmath>

#include "graph/model/labels.h"
#include "runtime/media/pictures/luma.h"

namespace ocellus::media {
namespace {

/// Found by a search for large CIEDE2000 differences: 14 between any two, 21 among the first ten,
/// 30 among COCO's person and road vehicles, and 35 between neighbours. None is of the middle
/// lightness on which neither black nor white reads well. With 23 of them, the classes that share a
/// person's colour are a giraffe, a banana and an oven.
constexpr std::array<Colour, 23> kPalette = {
    {{0, 80, 255},    {0, 235, 235},  {255, 150, 0}, {215, 200, 255}, {255, 235, 0},
     {215, 0, 150},   {0, 80, 40},    {40, 200, 0},  {255, 175, 175}, {125, 105, 0},
     {0, 125, 150},   {255, 105, 80}, {40, 125, 0},  {40, 175, 255},  {255, 215, 150},
     {200, 0, 40},    {0, 255, 175},  {125, 0, 125}, {175, 150, 0},   {255, 105, 255},
     {215, 235, 175}, {175, 80, 0},   {0, 125, 105}}};

double linear_light(std::uint8_t level) {
  const double part = level / 255.0;
  return part <= 0.04045 ? part / 12.92 : std::pow((part + 0.055) / 1.055, 2.4);
}

}  // namespace

Colour colour_of_class(std::int64_t index) {
  return kPalette[static_cast<std::uint64_t>(index) % kPalette.size()];
}

Colour colour_in_map(std::int64_t index) {
  if (index < std::ssize(kPalette)) return colour_of_class(index);
  // Steps by the powers of 1 / x, where x^4 = x + 1, fill a cube most evenly.
  constexpr double kStep = 0.8191725133961645;
  Colour colour{};
  auto place = static_cast<double>(index);
  for (std::uint8_t& level : colour)
    level = static_cast<std::uint8_t>(20 + 230 * std::fmod(place *= kStep, 1.0));
  return colour;
}

bool is_background(const ClassArea& area) {
  return area.index == 0 && !area.label.empty() && names_background(area.label);
}

Colour legible_on(const Colour& background) {
  const double luminance = 0.2126 * linear_light(background[0]) +
                           0.7152 * linear_light(background[1]) +
                           0.0722 * linear_light(background[2]);
  return 1.05 / (luminance + 0.05) >= 4.5 ? kWhite : kBlack;
}

std::array<std::uint8_t, 3> yuv_of(const Colour& colour, const FrameSource& source) {
  const auto [red, blue] = shares_in_luma<double>(source.matrix);
  const double luma = red * colour[0] + (1 - red - blue) * colour[1] + blue * colour[2];
  const bool is_limited = source.range == YuvRange::Limited;
  const double chroma_scale = is_limited ? 112.0 / 255 : 0.5;
  const auto level = [](double value) {
    return static_cast<std::uint8_t>(std::clamp(std::round(value), 0.0, 255.0));
  };
  return {level(is_limited ? 16 + luma * 219 / 255 : luma),
          level(128 + chroma_scale * (colour[2] - luma) / (1 - blue)),
          level(128 + chroma_scale * (colour[0] - luma) / (1 - red))};
}

}  // namespace ocellus::media
