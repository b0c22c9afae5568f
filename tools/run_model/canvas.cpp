#include "tools/run_model/canvas.h"

#include <stb/stb_easy_font.h>

#include <algorithm>
#include <cmath>

namespace ocellus::cli {
namespace {

/// As stb_easy_font writes it: four to a rectangle.
struct Vertex {
  float x;
  float y;
  float z;
  std::uint32_t colour;
};

std::string in_ascii(const std::string& text) {
  std::string plain;
  for (const unsigned char byte : text) {
    const bool continues_letter = (byte & 0xc0) == 0x80;
    if (!continues_letter) plain += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
  }
  return plain;
}

}  // namespace

double Canvas::pen() const {
  return std::max(1.0, static_cast<double>(std::min(height, width)) / 500);
}

void Canvas::fill(double x0, double y0, double x1, double y1, double reach,
                  const Colour& colour) const {
  if (!std::isfinite(x0 + y0 + x1 + y1)) return;
  const auto edge = [](double at, int64_t extent) {
    return std::lround(std::clamp(at, 0.0, static_cast<double>(extent)));
  };
  const int64_t left = edge(std::min(x0, x1) - reach, width);
  const int64_t right = edge(std::max(x0, x1) + reach, width);
  const int64_t bottom = edge(std::max(y0, y1) + reach, height);
  for (int64_t y = edge(std::min(y0, y1) - reach, height); y < bottom; ++y) {
    for (int64_t i = 3 * left; i < 3 * right; ++i)
      pixels[3 * y * width + i] = static_cast<std::uint8_t>(colour[i % 3]);
  }
}

void Canvas::outline(const double* box, const Colour& colour) const {
  for (const int side : {0, 2}) {
    fill(box[side], box[1], box[side], box[3], pen(), colour);
    fill(box[0], box[side + 1], box[2], box[side + 1], pen(), colour);
  }
}

void Canvas::line(double x0, double y0, double x1, double y1, const Colour& colour) const {
  const double length = std::hypot(x1 - x0, y1 - y0);
  if (!std::isfinite(length)) return;
  const int64_t steps =
      1 + static_cast<int64_t>(std::min(length, static_cast<double>(width + height)));
  for (int64_t step = 0; step <= steps; ++step) {
    const double part = static_cast<double>(step) / static_cast<double>(steps);
    const double x = std::lerp(x0, x1, part);
    const double y = std::lerp(y0, y1, part);
    fill(x, y, x, y, pen(), colour);
  }
}

void Canvas::tint(const std::uint8_t* levels, int64_t rows, int64_t columns,
                  const Colour& colour) const {
  constexpr double kOpacity = 0.45;
  for (int64_t y = 0; y < height; ++y) {
    const std::uint8_t* row = levels + y * rows / height * columns;
    if (std::all_of(row, row + columns, std::logical_not())) continue;
    for (int64_t x = 0; x < width; ++x) {
      const int strength = row[x * columns / width];
      const double opacity = kOpacity * (strength / 255.0);
      for (int channel = 0; opacity > 0 && channel < 3; ++channel) {
        std::uint8_t& level = pixels[(y * width + x) * 3 + channel];
        level = std::lround(level + (colour[channel] - level) * opacity);
      }
    }
  }
}

void Canvas::caption(const std::string& text, double x, double y, const Colour& colour) const {
  constexpr size_t kMostLetters = 64;
  constexpr size_t kVerticesInLetter = 64;
  constexpr double kLineHeight = 12;
  std::string plain = in_ascii(text).substr(0, kMostLetters);
  const double zoom = std::round(1.5 * pen());
  const double across = zoom * (stb_easy_font_width(plain.data()) + 3);
  const double left =
      std::round(std::max(0.0, std::min(x - pen(), static_cast<double>(width) - across)));
  const double top = std::round(std::max(0.0, y - zoom * kLineHeight));
  fill(left, top, left + across, top + zoom * kLineHeight, 0, colour);
  std::vector<Vertex> corners(kVerticesInLetter * plain.size());
  const size_t strokes = stb_easy_font_print(2, 2, plain.data(), nullptr, corners.data(),
                                             static_cast<int>(corners.size() * sizeof(Vertex)));
  const bool is_light = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2] > 128;
  for (size_t i = 0; i < strokes; ++i) {
    const Vertex& from = corners[4 * i];
    const Vertex& to = corners[4 * i + 2];
    fill(left + zoom * from.x, top + zoom * from.y, left + zoom * to.x, top + zoom * to.y, 0,
         is_light ? Colour{0, 0, 0} : Colour{255, 255, 255});
  }
}

}  // namespace ocellus::cli
