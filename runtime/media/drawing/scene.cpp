#include "runtime/media/drawing/scene.h"

#include <algorithm>
#include <utility>

#include "graph/base/tensors.h"
#include "runtime/media/drawing/masks.h"

namespace ocellus::media {
namespace {

constexpr Colour kPlainBoxColour = {0, 230, 90};
constexpr Colour kPlainPointColour = {0, 220, 255};
constexpr Colour kPlainMaskColour = {255, 0, 160};
constexpr Colour kLineColour = {255, 235, 0};
constexpr Colour kDarkPatch = {40, 40, 40};
constexpr std::array<Colour, 4> kZoneColours = {
    {{0, 255, 140}, {255, 90, 90}, {200, 160, 255}, {255, 255, 255}}};
constexpr double kZoneOpacity = 0.18;

constexpr int kSmallestText = 11;
constexpr int kLargestText = 200;

/// The side of a square with the frame's area.
double mean_side(const Rectangle& bounds) { return std::sqrt(1.0 * bounds.right * bounds.bottom); }

/// `distance` from `from` along the vector `way`.
Point moved_along(const Point& from, const Point& way, double distance) {
  return {from.x + distance * way.x, from.y + distance * way.y};
}

/// Boxes jitter, which in a long trail is ugly and slow to draw. So between its ends each few
/// places become their mean.
std::vector<Point> steadied(const std::vector<Point>& trail) {
  constexpr size_t kPlacesInMean = 5;
  if (trail.size() < 3 * kPlacesInMean) return trail;
  std::vector<Point> means = {trail.front()};
  for (size_t first = 1; first + kPlacesInMean < trail.size(); first += kPlacesInMean) {
    Point& mean = means.emplace_back();
    for (const Point& place : std::span(trail).subspan(first, kPlacesInMean))
      mean = {mean.x + place.x / kPlacesInMean, mean.y + place.y / kPlacesInMean};
  }
  means.push_back(trail.back());
  return means;
}

}  // namespace

Scene::Scene(const Frame& frame, FT_Library library, Typesetter& typesetter)
    : canvas_(frame),
      shapes_(library, canvas_),
      captions_(typesetter, canvas_),
      pen_(std::max(2, static_cast<int>(std::lround(mean_side(canvas_.bounds()) / 350)))),
      text_size_(std::clamp(9 + static_cast<int>(mean_side(canvas_.bounds()) / 75), kSmallestText,
                            kLargestText)) {}

std::optional<Rectangle> Scene::pixels_of(const std::array<double, 4>& box) const {
  if (!has_place({box[0], box[1]}) || !has_place({box[2], box[3]})) return std::nullopt;
  const Rectangle& bounds = canvas_.bounds();
  const auto [left, right] = std::minmax(box[0], box[2]);
  const auto [top, bottom] = std::minmax(box[1], box[3]);
  if (right < 0 || bottom < 0 || left > bounds.right || top > bounds.bottom) return std::nullopt;
  const auto pixel = [&](double at, int extent) {
    return static_cast<int>(std::lround(std::clamp(at, -2.0 * pen_, extent + 2.0 * pen_)));
  };
  return Rectangle{pixel(left, bounds.right), pixel(top, bounds.bottom), pixel(right, bounds.right),
                   pixel(bottom, bounds.bottom)};
}

double Scene::scale_for(const Rectangle& box) const {
  // Few steps, so that a caption seldom changes its size in a video.
  const int side = std::max(box.width(), box.height());
  return side >= 5 * text_size_ ? 1 : side >= 3 * text_size_ ? 0.75 : 0.5;
}

int Scene::pen_for(const Rectangle& box) const {
  return std::max(2, static_cast<int>(pen_ * scale_for(box)));
}

void Scene::add_box(const std::array<double, 4>& box, const Colour& colour) {
  // On whole pixels, an upright line is sharp.
  if (const std::optional<Rectangle> pixels = pixels_of(box))
    canvas_.fill(outer_edge(*pixels), colour, outer_edge(*pixels).grown(-pen_for(*pixels)));
}

void Scene::add_dot(const Point& place, size_t count, double pen, const Colour& colour) {
  // A mesh has too many points for large dots.
  constexpr size_t kMostLargeDots = 32;
  if (count > kMostLargeDots) return shapes_.disc(place, 0.55 * pen, colour);
  shapes_.disc(place, 1.25 * pen + 1, kWhite);
  shapes_.disc(place, 1.25 * pen, colour);
}

void Scene::add_points(const Polygon& places, const std::optional<Skeleton>& skeleton, double pen,
                       const Colour& colour) {
  if (skeleton) {
    for (const auto& [from, to] : skeleton->limbs)
      shapes_.stroke({places[from], places[to]}, pen, skeleton->colour_of(from, to));
  }
  for (size_t i = 0; i < places.size(); ++i)
    add_dot(places[i], places.size(), pen, skeleton ? skeleton->colour_of(i, i) : colour);
}

void Scene::add_plain_boxes(const Tensor& boxes) {
  require(!boxes.shape().empty() && boxes.shape().back() == 4, "boxes must be [N, 4], not {}",
          to_string(boxes.shape()));
  const std::vector<double> all = to_doubles(boxes);
  for (size_t i = 0; i < all.size(); i += 4)
    add_box({all[i], all[i + 1], all[i + 2], all[i + 3]}, kPlainBoxColour);
}

void Scene::add_plain_points(const Tensor& points) {
  const Shape& shape = points.shape();
  require(shape.size() >= 2 && shape.back() >= 2, "points must be [N, K, 2 or more], not {}",
          to_string(shape));
  const std::vector<double> all = to_doubles(points);
  const auto count = static_cast<size_t>(shape[shape.size() - 2]);
  // A body is not joined, since a third field that would hide its unseen points may be a depth.
  const std::optional<Skeleton> hand = count == kHandPoints ? skeleton_for(count) : std::nullopt;
  Polygon places;
  for (size_t i = 0; i < all.size(); i += shape.back()) {
    places.push_back({all[i], all[i + 1]});
    if (places.size() == count)
      add_points(std::exchange(places, {}), hand, hand ? 0.75 * pen_ : pen_, kPlainPointColour);
  }
}

void Scene::add_plain_mask(const Tensor& mask) {
  Shape sides = mask.shape();
  std::erase(sides, 1);
  require(sides.size() == 2 && mask.size() > 0, "a mask must be one plane, not {}",
          to_string(mask.shape()));
  const NewTensor levels = allocate(DataType::U8, sides);
  if (mask.type() == DataType::U8) {
    copy_densely(mask, levels.data);
  } else {
    std::ranges::transform(to_doubles(mask), levels.as<std::uint8_t>(), [](double level) {
      return static_cast<std::uint8_t>(level > 0 ? std::lrint(255 * std::min(level, 1.0)) : 0);
    });
  }
  tint_by_levels(canvas_, levels.tensor, kPlainMaskColour);
}

void Scene::add_class_map(const ClassMap& map) {
  tint_classes(canvas_, map);
  // Specks would make the legend flicker in a video.
  constexpr double kLeastShare = 0.001;
  constexpr double kRowPitch = 1.4;  // Of the text's size, at most.
  const auto room = static_cast<size_t>(canvas_.bounds().bottom / (kRowPitch * text_size_));
  std::vector<ClassArea> listed;
  for (const ClassArea& area : map.areas) {
    if (area.share >= kLeastShare && !is_background(area) && listed.size() < room)
      listed.push_back(area);
  }
  std::ranges::sort(listed, {}, &ClassArea::index);
  std::vector<CaptionRow> rows;
  for (const ClassArea& area : listed) {
    rows.push_back({.name = area.name(),
                    .after = fmt::format("{:.{}f}%", 100 * area.share, area.share < 0.01 ? 1 : 0),
                    .colour = colour_in_map(area.index)});
  }
  if (!rows.empty()) captions_.add_to_box(rows, text_size_, {});
}

void Scene::add_mask(const Detected& found) {
  if (!found.mask) return;
  const Tensor& mask = *found.mask;
  if (mask.type() != DataType::U8 || mask.shape().size() != 2 || mask.size() == 0) {
    fail(ErrorCode::InvalidInput, "cannot draw a detection's mask: it must be u8 [h, w], not {} {}",
         name_of(mask.type()), to_string(mask.shape()));
  }
  if (const std::optional<Rectangle> box = pixels_of(found.box))
    tint_object(canvas_, mask, *box, colour_of_class(found.index));
}

void Scene::add_outline(const Detected& found) {
  const Colour colour = colour_of_class(found.index);
  if (!found.corners) return add_box(found.box, colour);
  if (const std::optional<Rectangle> box = pixels_of(found.box))
    shapes_.outline({found.corners->begin(), found.corners->end()}, pen_for(*box), colour);
}

void Scene::add_key_points(const Detected& found) {
  const std::optional<Rectangle> box = pixels_of(found.box);
  const double pen = 0.85 * pen_ * (box ? scale_for(*box) : 1);
  Polygon places;
  for (const std::vector<double>& point : found.points) {
    // A third field is a confidence.
    const bool is_seen =
        point.size() == 2 || (point.size() > 2 && point[2] >= found.least_confidence);
    places.push_back(is_seen ? Point{point[0], point[1]} : Point{NAN, NAN});
  }
  add_points(places, skeleton_for(places.size()), pen, colour_of_class(found.index));
}

void Scene::add_detections(const std::vector<Detected>& detections) {
  for (size_t i = detections.size(); i-- > 0;) add_mask(detections[i]);
  for (size_t i = detections.size(); i-- > 0;) {
    const Detected& found = detections[i];
    if (found.trail.size() > 1)
      shapes_.stroke(steadied(found.trail), pen_, colour_of_class(found.index));
    add_outline(found);
    add_key_points(found);
  }
}

void Scene::add_caption(const Detected& found, const std::vector<ZoneCount>& zones) {
  const std::optional<Rectangle> box = pixels_of(found.box);
  if (!box) return;
  const auto row_of = [](std::string before, const Category& category, const Colour& colour) {
    return CaptionRow{std::move(before), category.name(), fmt::format("{:.2f}", category.score),
                      colour};
  };
  std::vector<CaptionRow> rows = {row_of(found.track ? fmt::format("#{}", *found.track) : "", found,
                                         colour_of_class(found.index))};
  if (found.second) rows.push_back(row_of("", *found.second, kDarkPatch));
  for (size_t i = 0; found.track && i < zones.size(); ++i) {
    const auto stay = std::ranges::find(zones[i].inside, *found.track, &Stay::track);
    if (stay != zones[i].inside.end()) {
      rows.push_back({.name = fmt::format("{:.1f} s", stay->seconds),
                      .colour = kZoneColours[i % kZoneColours.size()]});
    }
  }
  Rectangle anchor = outer_edge(*box);
  if (found.corners) {
    // The corners of the enclosing box may be far from a slanted one, so its highest corner serves.
    const Point top =
        std::ranges::min(*found.corners, {}, [](const Point& at) { return std::pair(at.y, at.x); });
    if (const auto corner = pixels_of({top.x, top.y, top.x, top.y})) anchor = *corner;
  }
  const int size = std::max(kSmallestText, static_cast<int>(text_size_ * scale_for(*box)));
  captions_.add_to_box(rows, size, anchor);
}

void Scene::add_zones(const std::vector<ZoneCount>& zones) {
  for (size_t i = 0; i < zones.size(); ++i) {
    const Colour& colour = kZoneColours[i % kZoneColours.size()];
    const Polygon seen = visible_part(zones[i].zone, canvas_.bounds());
    if (seen.empty()) continue;
    shapes_.fill(seen, colour, kZoneOpacity);
    shapes_.outline(zones[i].zone, pen_, colour);
    const Point top = std::ranges::min(
        seen, {}, [](const Point& at) { return std::pair(std::round(at.y), at.x); });
    const std::string count =
        fmt::format("{} inside, {} so far", zones[i].inside.size(), zones[i].visitors);
    if (const auto corner = pixels_of({top.x, top.y, top.x, top.y}))
      captions_.add_to_box({{.name = count, .colour = colour}}, text_size_, *corner);
  }
}

void Scene::add_line(const LineCount& count) {
  const auto& [from, to] = count.line;
  const Polygon seen = visible_part({from, to}, canvas_.bounds());
  const double length = std::hypot(to.x - from.x, to.y - from.y);
  if (seen.empty() || !std::isnormal(length)) return;
  const Point along{(to.x - from.x) / length, (to.y - from.y) / length};
  // To the left of one who walks from `from` to `to` on the picture.
  const Point inwards{along.y, -along.x};
  const auto [first, last] = std::ranges::minmax(
      seen, {}, [&](const Point& at) { return at.x * along.x + at.y * along.y; });
  const Point middle{(first.x + last.x) / 2, (first.y + last.y) / 2};
  const double reach = 0.8 * text_size_;
  const Polygon arrow = {moved_along(middle, along, 0.7 * reach),
                         moved_along(middle, inwards, reach),
                         moved_along(middle, along, -0.7 * reach)};
  // A dark rim keeps it visible on a light floor.
  for (const auto& [rim, colour] : {std::pair(2, kDarkPatch), std::pair(0, kLineColour)}) {
    shapes_.stroke({from, to}, pen_ + rim, colour);
    shapes_.outline(arrow, 1 + rim, colour);
    for (const Point& end : {from, to}) shapes_.disc(end, 1.5 * pen_ + rim / 2.0, colour);
  }
  shapes_.fill(arrow, kLineColour);
  const Point in = moved_along(middle, inwards, reach + pen_);
  const Point out = moved_along(middle, inwards, -2.0 * pen_);
  captions_.add_beside({.name = fmt::format("in {}", count.in), .colour = kLineColour}, text_size_,
                       in.x, in.y, inwards.x, inwards.y);
  captions_.add_beside({.name = fmt::format("out {}", count.out), .colour = kDarkPatch}, text_size_,
                       out.x, out.y, -inwards.x, -inwards.y);
}

Frame Scene::finish() {
  captions_.paint();
  return canvas_.frame();
}

}  // namespace ocellus::media
