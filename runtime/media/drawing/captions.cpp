#include "runtime/media/drawing/captions.h"

#include <algorithm>
#include <cmath>

namespace ocellus::media {

Captions::Patch Captions::set_row(const CaptionRow& row, int size) {
  Patch patch{.colour = row.colour, .gap = (size + 1) / 3};
  patch.width = patch.gap;
  const auto insert = [&](const std::string& text, size_t place, int room) {
    if (text.empty()) return;
    const std::shared_ptr<const RenderedText> part = typesetter_.render(text, size, room);
    patch.parts.insert(patch.parts.begin() + static_cast<std::ptrdiff_t>(place), part);
    patch.width += part->width + patch.gap;
    patch.ascent = std::max(patch.ascent, part->ascent);
    patch.descent = std::max(patch.descent, part->descent);
  };
  const int room = canvas_.bounds().right;
  insert(row.after, 0, room);
  insert(row.before, 0, room);
  insert(row.name, row.before.empty() ? 0 : 1, room - patch.width - patch.gap);
  return patch;
}

Rectangle Captions::moved_inside(int left, int top, int width, int height) const {
  left = std::max(0, std::min(left, canvas_.bounds().right - width));
  top = std::max(0, std::min(top, canvas_.bounds().bottom - height));
  return {left, top, left + width, top + height};
}

void Captions::add_to_box(const std::vector<CaptionRow>& rows, int size, const Rectangle& box) {
  const size_t first = patches_.size();
  int width = 0;
  int height = 0;
  for (const CaptionRow& row : rows) {
    Patch& patch = patches_.emplace_back(set_row(row, size));
    patch.top = height;
    width = std::max(width, patch.width);
    height += patch.ascent + patch.descent;
  }
  const Rectangle seen = box.within(canvas_.bounds());
  std::vector<Rectangle> places;
  for (const int top : {seen.top - height, seen.top, seen.bottom}) {
    if (top >= 0) places.push_back(moved_inside(seen.left, top, width, height));
  }
  const auto free = std::ranges::find_if(places, [&](const Rectangle& place) {
    return std::ranges::all_of(
        taken_, [&](const Rectangle& other) { return place.within(other).is_empty(); });
  });
  if (free != places.end()) taken_.push_back(*free);
  const Rectangle place = free != places.end() ? *free : places[0];
  for (Patch& patch : std::span(patches_).subspan(first)) {
    patch.left = place.left;
    patch.top += place.top;
  }
}

void Captions::add_beside(const CaptionRow& row, int size, double x, double y, double dx,
                          double dy) {
  Patch& patch = patches_.emplace_back(set_row(row, size));
  const int height = patch.ascent + patch.descent;
  // With its centre this far away, all of the patch lies beyond the point.
  const double away = (std::abs(dx) * patch.width + std::abs(dy) * height) / 2;
  const Rectangle place = moved_inside(
      static_cast<int>(std::lround(x + away * dx - patch.width / 2.0)),
      static_cast<int>(std::lround(y + away * dy - height / 2.0)), patch.width, height);
  patch.left = place.left;
  patch.top = place.top;
  taken_.push_back(place);
}

void Captions::paint() {
  for (auto patch = patches_.rbegin(); patch != patches_.rend(); ++patch) {
    const int baseline = patch->top + patch->ascent;
    canvas_.fill({patch->left, patch->top, patch->left + patch->width, baseline + patch->descent},
                 patch->colour);
    const Colour ink = legible_on(patch->colour);
    int x = patch->left + patch->gap;
    for (const auto& part : patch->parts) {
      canvas_.paint(part->spans, ink, x, baseline);
      x += part->width + patch->gap;
    }
  }
}

}  // namespace ocellus::media
