// The geometry around a detector: docs/detection.md. A box is y0, x0, y1, x1 and a point is x, y,
// both as fractions of the image.
#include <cmath>
#include <numbers>
#include <numeric>

#include "graph/ops/vision/geometry.h"

namespace ocellus {
namespace {

constexpr DataType kReal = DataType::F32;

/// Of one axis of a box.
struct Span {
  Expr centre;
  Expr size;
};

/// `axis` is an index: 0 for y, and 1 for x.
Span span_of(const Value& boxes, const Expr& box, const Expr& axis) {
  const Expr low = boxes({box, axis});
  const Expr high = boxes({box, axis + 2});
  return {(low + high) * 0.5, high - low};
}

/// Field `field` of the box with this span along that field's axis.
Expr end_of(const Span& span, const Expr& field) {
  return span.centre + span.size * select(field < 2, number(kReal, -0.5), number(kReal, 0.5));
}

Value box_list(const Lowering& op, int position) {
  Value boxes = op.input_of_rank(position, 2);
  require(boxes.type == kReal && boxes.shape[1] == 4, "input '{}' must be f32 [N, 4], not {} {}",
          op.node.inputs[position], name_of(boxes.type), to_string(boxes.shape));
  return boxes;
}

/// An image's height or width, by the index `axis`.
Expr side_of(const Value& image, const Expr& axis) {
  return pick_side(slice(image.shape, 1, 3), axis);
}

/// Anchors in the order of layer, row, column and place in the cell.
void anchors(Lowering& op) {
  const Value image = op.input_of_rank(0, 4);
  const Shape strides = op.node.integers("strides");
  const Shape counts = op.node.integers("per_cell", Shape(strides.size(), 1));
  require(counts.size() == strides.size(), "'per_cell' needs one value for each stride");
  const int64_t kinds = std::reduce(counts.begin(), counts.end());
  require(kinds <= 1024, "{} anchors in the cells of all layers is past the limit of 1024", kinds);
  std::vector<double> sides;
  if (op.node.has("sizes")) {
    const std::vector<float> given = op.node.reals("sizes");
    const bool are_squares = std::ssize(given) == kinds;
    require(are_squares || std::ssize(given) == 2 * kinds,
            "'sizes' has {} values, but needs {} sides, or as many pairs of height and width",
            given.size(), kinds);
    for (const float side : given) sides.insert(sides.end(), are_squares ? 2 : 1, side);
  } else {
    for (size_t i = 0; i < strides.size(); ++i)
      sides.insert(sides.end(), 2 * counts[i], static_cast<double>(strides[i]));
  }
  const Value sizes = op.constant(make_tensor(kReal, {kinds, 2}, sides));
  require(op.input_count() <= 2 || op.input_count() == 2 + std::ssize(strides),
          "it needs a feature map for each stride, or none");
  std::vector<Extents> grids;
  Extent total = 0;
  for (int i = 0; i < std::ssize(strides); ++i) {
    Extents grid = {ceil_div(image.shape[1], strides[i]), ceil_div(image.shape[2], strides[i])};
    if (op.has_input(2 + i)) grid = slice(op.input_of_rank(2 + i, 4).shape, 1, 3);
    total += element_count(grids.emplace_back(concatenate(grid, {counts[i]})));
  }
  const Value result = op.declare(kReal, {total, 4});
  Extent first = 0;
  int64_t first_kind = 0;
  for (size_t i = 0; i < grids.size();
       first += element_count(grids[i]), first_kind += counts[i++]) {
    op.write(result, {first, 0}, {element_count(grids[i]), 4}, [&](const Indices& at) {
      const Indices cell = unflatten(at[0], grids[i]);
      const Expr axis = at[1] % 2;
      const Expr place = cast(select(equal(axis, 0), cell[0], cell[1]), kReal);
      const Span pixels = {(place + op.node.real("offset", 0.5F)) * strides[i],
                           sizes({cell[2] + first_kind, axis})};
      Expr end = end_of(pixels, at[1]) / side_of(image, axis);
      if (!op.has_input(1)) return end;
      const Value region = box_list(op, 1);
      return region({index(0), axis}) + end * span_of(region, index(0), axis).size;
    });
  }
  op.set_output(0, result);
}

/// A network's numbers for each anchor, whatever its leading axes.
struct Codes {
  Value all;
  int64_t first = 0;
  int64_t pitch = 0;  ///< Pinned, as the network's weights decide it.

  Codes(const Lowering& op, const Extent& anchors)
      : all(op.float_input(0)), first(op.node.integer("first", 0)) {
    pitch = (anchors > 0 ? all.size() / anchors : (all.rank() > 0 ? all.shape.back() : Extent(0)))
                .pin();
    require(pitch * anchors == all.size(), "codes of shape {} do not fit {} anchors",
            to_string(all.shape), anchors);
  }
  Expr operator()(const Expr& anchor, const Expr& field) const {
    return cast(all.flat(anchor * pitch + field + first), kReal);
  }
};

void decode_boxes(Lowering& op) {
  const Value anchors = box_list(op, 1);
  const Codes codes(op, anchors.shape[0]);
  require(codes.first + 4 <= codes.pitch, "each anchor has {} codes, but needs {}", codes.pitch,
          codes.first + 4);
  const std::string coding = op.node.text("coding");
  const float scale = op.node.real("scale", 1.0F);
  op.output(kReal, anchors.shape, [&](const Indices& at) {
    const Expr axis = at[1] % 2;
    const Span anchor = span_of(anchors, at[0], axis);
    // The codes give x first.
    const Expr first = codes(at[0], 1 - axis);
    const Expr second = codes(at[0], 3 - axis);
    if (coding == "corners")
      return anchors(at) + select(at[1] < 2, first, second) * scale * anchor.size;
    if (coding == "distances")
      return anchor.centre + select(at[1] < 2, -first, second) * scale * anchor.size;
    const Expr size = second * op.node.real("size_scale", scale);
    return end_of({anchor.centre + first * scale * anchor.size,
                   (coding == "centre_log_size" ? apply(Op::Exp, size) : size) * anchor.size},
                  at[1]);
  });
}

void decode_points(Lowering& op) {
  const Value anchors = box_list(op, 1);
  const Codes codes(op, anchors.shape[0]);
  const int64_t room = codes.pitch - codes.first;
  const int64_t count = op.node.integer("count", room / 2);
  require(count > 0 && 2 * count <= room, "each anchor has {} codes, but needs {}", codes.pitch,
          codes.first + 2 * std::max<int64_t>(count, 1));
  const bool are_pairs = op.node.text("layout", "pairs") == "pairs";
  const double origin = op.node.text("origin", "centre") == "centre" ? 0 : -0.5;
  op.output(kReal, {anchors.shape[0], count, 2}, [&](const Indices& at) {
    const Span anchor = span_of(anchors, at[0], 1 - at[2]);
    const Expr code = codes(at[0], are_pairs ? at[1] * 2 + at[2] : at[2] * count + at[1]);
    return anchor.centre + (code * op.node.real("scale", 1.0F) + origin) * anchor.size;
  });
}

void square_boxes(Lowering& op) {
  const Value boxes = box_list(op, 0);
  const Value image = op.input_of_rank(1, 4);
  op.output(kReal, boxes.shape, [&](const Indices& at) {
    const auto pixels = [&](int axis) {
      return apply(Op::Abs, span_of(boxes, at[0], index(axis)).size) * image.shape[1 + axis];
    };
    const Expr side = max(pixels(0), pixels(1)) * op.node.real("scale", 1.0F);
    return end_of({span_of(boxes, at[0], at[1] % 2).centre, side / side_of(image, at[1] % 2)},
                  at[1]);
  });
}

Value point_list(const Lowering& op, int position, const Extent& rows) {
  Value points = op.input_of_rank(position, 3);
  require(points.type == kReal && points.shape[0] == rows && points.shape[2] >= 2,
          "input '{}' must be f32 [{}, K, 2 or more], not {} {}", op.node.inputs[position], rows,
          name_of(points.type), to_string(points.shape));
  return points;
}

/// Matrices for WarpAffine: each box, turned about its centre until the line between two of its
/// points has the wanted angle, and then shifted along its own axes.
void align_boxes(Lowering& op) {
  const Value boxes = box_list(op, 0);
  const Value points = point_list(op, 1, boxes.shape[0]);
  const Value image = op.input_of_rank(2, 4);
  const Shape size = height_and_width(op.node);
  const Shape ends = op.node.integers("level", Shape{0, 1});
  require(ends.size() == 2 && std::max(ends[0], ends[1]) < points.shape[1],
          "'level' must name two of the {} points", points.shape[1]);
  const double angle = op.node.real("angle", 0.0F) * std::numbers::pi / 180;
  const std::vector<float> shift =
      op.node.has("shift") ? op.node.reals("shift") : std::vector(2, 0.0F);
  require(shift.size() == 2, "'shift' must be [x, y]");
  require(std::isfinite(angle + shift[0] + shift[1]), "'angle' and 'shift' must be finite");
  op.output(kReal, {boxes.shape[0], 2, 3}, [&](const Indices& at) {
    const auto reach = [&](int field) {
      const auto end = [&](int which) { return points({at[0], index(ends[which]), index(field)}); };
      return (end(1) - end(0)) * image.shape[2 - field];
    };
    const Expr length = apply(Op::Sqrt, reach(0) * reach(0) + reach(1) * reach(1));
    // Of the crop's x axis. Points that coincide leave it upright.
    const Expr cosine =
        select(length > 0, (reach(0) * std::cos(angle) - reach(1) * std::sin(angle)) / length,
               like(length, 1));
    const Expr sine =
        select(length > 0, (reach(1) * std::cos(angle) + reach(0) * std::sin(angle)) / length,
               like(length, 0));
    const auto step = [&](int axis) {
      return span_of(boxes, at[0], index(axis)).size * image.shape[1 + axis] / size[axis];
    };
    const Expr gives_x = equal(at[1], 0);
    const Expr by_x = select(gives_x, cosine, sine) * step(1);
    const Expr by_y = select(gives_x, -sine, cosine) * step(0);
    const Expr centre = span_of(boxes, at[0], 1 - at[1]).centre * side_of(image, 1 - at[1]) - 0.5;
    const auto to_centre = [&](int axis) {
      return static_cast<double>(size[axis]) * (0.5 - shift[1 - axis]) - 0.5;
    };
    const Expr corner = centre - by_x * to_centre(1) - by_y * to_centre(0);
    return select(equal(at[2], 0), by_x, select(equal(at[2], 1), by_y, corner));
  });
}

/// From the pixels of a crop to those of the image, both with the corner at 0, 0.
void warp_points(Lowering& op) {
  const Value matrices = op.input_of_rank(1, 3);
  require(matrices.type == kReal && slice(matrices.shape, 1) == Extents{2, 3},
          "matrices must be f32 [B, 2, 3], not {} {}", name_of(matrices.type),
          to_string(matrices.shape));
  const Value points = point_list(op, 0, matrices.shape[0]);
  op.output(kReal, points.shape, [&](const Indices& at) {
    const auto entry = [&](const Expr& row, int column) {
      return matrices({at[0], row, index(column)});
    };
    const auto centred = [&](int field) { return points(with(at, 2, index(field))) - 0.5; };
    const Expr placed =
        entry(at[2], 0) * centred(0) + entry(at[2], 1) * centred(1) + entry(at[2], 2) + 0.5;
    const Expr zoom = apply(Op::Sqrt, entry(index(0), 0) * entry(index(0), 0) +
                                          entry(index(1), 0) * entry(index(1), 0));
    return select(at[2] < 2, placed, points(at) * zoom);
  });
}

void to_pixels(Lowering& op) {
  const Value x = op.input(0);
  const Value image = op.input_of_rank(1, 4);
  const bool are_boxes = holds_boxes(x);
  op.output(kReal, x.shape, [&](const Indices& at) {
    const Expr axis = 1 - at.back() % 2;
    if (are_boxes) return x({at[0], at[1] / 2 * 2 + axis}) * side_of(image, axis);
    return select(at[2] < 2, x(at) * side_of(image, axis), x(at));
  });
}

}  // namespace

void add_boxes(Operators& table) {
  const AttributeRule size = required(at_least("size", 1));
  table.insert({
      {"Anchors",
       {{1, Arity::kAny},
        {required(at_least("strides", 1)), at_least("per_cell", 1), "sizes", "offset"},
        anchors}},
      {"DecodeBoxes",
       {2,
        {required(one_of("coding", {"centre_log_size", "centre_size", "corners", "distances"})),
         "scale", "size_scale", at_least("first", 0)},
        decode_boxes}},
      {"DecodePoints",
       {2,
        {"scale", at_least("first", 0), at_least("count", 1), one_of("layout", {"pairs", "planes"}),
         one_of("origin", {"centre", "corner"})},
        decode_points}},
      {"SquareBoxes", {2, {"scale"}, square_boxes}},
      {"AlignBoxes", {3, {size, at_least("level", 0), "angle", "shift"}, align_boxes}},
      {"WarpPoints", {2, {}, warp_points}},
      {"ToPixels", {.inputs = 2, .lower = to_pixels, .shape_input = 1}},
  });
}

}  // namespace ocellus
