// From a frame to a network's image, and the network's results back to the frame:
// docs/detection.md.
#include <cmath>

#include "graph/ops/tensor/algorithms.h"
#include "graph/ops/vision/frame_box.h"
#include "graph/ops/vision/geometry.h"

namespace ocellus {
namespace {

/// The length that `resize` gives to an axis, rounded as torchvision rounds a shorter side's
/// partner, and as timm rounds for a target that is no square.
Expr resized_length(const Node& node, const Extents& image, int axis) {
  const Shape target = node.integers("resize");
  const auto side = [&](int which) { return cast(index(image[1 + which]), DataType::F64); };
  if (node.text("fit") == "stretch") return like(side(axis), target[axis]);
  if (target[0] == target[1])
    return apply(Op::Floor, side(axis) * target[0] / min(side(0), side(1)));
  return apply(Op::Rint, side(axis) / min(side(0) / target[0], side(1) / target[1]));
}

void check_resize(const Node& node) {
  const Shape size = height_and_width(node);
  const Shape target = node.integers("resize");
  require(target.size() == 2 && target[0] >= size[0] && target[1] >= size[1],
          "'resize' must be a height and a width of at least 'size'");
  const std::string fit = node.text("fit", "letterbox");
  require(fit == "crop" || fit == "stretch", "'resize' needs the fit 'crop' or 'stretch'");
}

/// The low and the high end of the view along one axis. What depends on sizes alone is computed on
/// the host, so these doubles need none on the device.
std::array<Expr, 2> span_of_view(const Node& node, const Extents& image, int axis) {
  const Shape size = height_and_width(node);
  if (node.has("resize")) {
    const Expr length = resized_length(node, image, axis);
    const Expr start = apply(node.text("rounding", "even") == "even" ? Op::Rint : Op::Floor,
                             (length - size[axis]) / 2);
    return {start / length, (start + size[axis]) / length};
  }
  const std::string fit = node.text("fit", "letterbox");
  const auto side = [&](int which) { return cast(index(image[1 + which]), DataType::F64); };
  const auto ratio = [&](int which) { return size[which] / side(which); };
  const Expr zoom = fit == "crop" ? max(ratio(0), ratio(1)) : min(ratio(0), ratio(1));
  if (!node.flag("whole_pixels")) {
    const Expr length = ratio(axis) / zoom;
    if (fit == "corner") return {like(length, 0), length};
    return {(1 - length) / 2, (1 + length) / 2};
  }
  // YOLOX rounds down, and Ultralytics to the nearest. The side that fills the image must stay
  // whole.
  const Expr exact = side(axis) * zoom;
  const Expr fitted =
      max(fit == "corner" ? apply(Op::Floor, exact + 1e-6) : apply(Op::Rint, exact), 1);
  const Expr bar = fit == "corner" ? like(fitted, 0) : apply(Op::Floor, (size[axis] - fitted) / 2);
  return {-bar / fitted, (size[axis] - bar) / fitted};
}

void fit_box(Lowering& op) {
  const Extents image = op.input_of_rank(0, 4).shape;
  height_and_width(op.node);
  require(image[1] > 0 && image[2] > 0, "the image {} has no pixels", to_string(image));
  const Extent boxes = op.wants_output(1) ? image[0] : Extent(1);
  if (op.wants_output(1)) {
    op.set_output(1, op.map(DataType::I32, {boxes},
                            [](const Indices& at) { return cast(at[0], DataType::I32); }));
  }
  if (op.node.has("resize")) {
    check_resize(op.node);
  } else if (op.node.text("fit", "letterbox") == "stretch") {
    const Value whole = op.constant(make_tensor(DataType::F32, {1, 4}, {0, 0, 1, 1}));
    if (boxes.is(1)) return op.set_output(0, whole);
    return op.output(DataType::F32, {boxes, 4},
                     [&](const Indices& at) { return whole({index(0), at[1]}); });
  }
  op.output(DataType::F32, {boxes, 4}, [&](const Indices& at) {
    const auto end = [&](int axis, int which) {
      return cast(span_of_view(op.node, image, axis)[which], DataType::F32);
    };
    return select(at[1] < 2, select(equal(at[1], 0), end(0, 0), end(1, 0)),
                  select(equal(at[1], 2), end(0, 1), end(1, 1)));
  });
}

/// For each frame, its whole view and then its tiles, row by row.
void tile_boxes(Lowering& op) {
  const Extents image = op.input_of_rank(0, 4).shape;
  const Value whole = op.input_of_rank(1, 2);
  require(whole.type == DataType::F32 && whole.shape[1] == 4, "the view must be f32 [1, 4]");
  const Shape size = height_and_width(op.node);
  const double overlap = op.node.real("overlap");
  require(overlap >= 0 && overlap < 1, "'overlap' must be at least 0, and under 1");
  // As expressions, so that nothing is assumed of the frame's size.
  Indices slack;
  Indices counts;
  for (const int axis : {0, 1}) {
    const int64_t step =
        std::max<int64_t>(std::llround(static_cast<double>(size[axis]) * (1 - overlap)), 1);
    slack.push_back(max(index(image[1 + axis]) - size[axis], 0));
    counts.push_back((slack[axis] + (step - 1)) / step + 1);
  }
  // One tile would show nothing that the whole frame does not.
  const Expr tiles = counts[0] * counts[1];
  const Extent views = as_dimension(Extent(tiles + min(tiles - 1, 1)));
  op.output(DataType::F32, {image[0], views, 4}, [&](const Indices& at) {
    const auto real = [](const Expr& whole_number) { return cast(whole_number, DataType::F32); };
    const Expr row = apply(Op::Floor, (real(at[1]) - 0.5) / real(counts[1]));
    const std::array place = {row, real(at[1]) - 1 - row * real(counts[1])};
    const FrameBox tile = FrameBox::of([&](int side) {
      const int axis = side % 2;
      const Expr step = real(slack[axis]) / max(real(counts[axis]) - 1, 1);
      const Expr start = apply(Op::Floor, place[axis] * step + 0.5);
      return (start + (side < 2 ? 0 : size[axis])) / image[1 + axis];
    });
    return select(equal(at[1], 0), whole({index(0), at[2]}), tile.pick(at[2]));
  });
}

/// All the frames of a batch have one size, so the first view serves for all, unless the node has
/// one for `each_row`.
struct View {
  View(const Lowering& op, int position)
      : boxes(op.input_of_rank(position, 2)), has_rows(op.node.flag("each_row")) {
    require(boxes.type == DataType::F32 && boxes.shape[0] > 0 && boxes.shape[1] == 4,
            "the view must be f32 [1, 4], not {} {}", name_of(boxes.type), to_string(boxes.shape));
    require(!has_rows || boxes.shape[0] == op.input_of_rank(0, 1, true).shape[0],
            "with 'each_row' it needs a view for each row");
  }
  Expr start(const Expr& row, const Expr& axis) const {
    return boxes({has_rows ? row : index(0), axis});
  }
  Expr length(const Expr& row, const Expr& axis) const {
    return start(row, axis + 2) - start(row, axis);
  }

  Value boxes;
  bool has_rows;
};

void make_boxes(Lowering& op) {
  const Value rows = op.float_input(0);
  require(rows.rank() >= 2 && rows.shape.back() >= 4, "it takes rows [..., N, 4 or more], not {}",
          to_string(rows.shape));
  const Shape size = height_and_width(op.node, Shape{1, 1});
  const int last = rows.rank() - 1;
  op.output(DataType::F32, with(rows.shape, last, 4), [&](const Indices& at) {
    const Expr axis = at[last] % 2;
    const Expr first = cast(rows(with(at, last, 1 - axis)), DataType::F32);
    const Expr second = cast(rows(with(at, last, 3 - axis)), DataType::F32);
    const Expr end = op.node.text("coding") == "corners"
                         ? select(at[last] < 2, first, second)
                         : select(at[last] < 2, first - second * 0.5, first + second * 0.5);
    return end / pick_side({size[0], size[1]}, axis);
  });
}

/// From rows of a centre, a width, a height and an angle to x and y of the four corners.
void make_corners(Lowering& op) {
  const Value rows = op.float_input(0);
  require(rows.rank() >= 2 && rows.shape.back() >= 5, "it takes rows [..., N, 5 or more], not {}",
          to_string(rows.shape));
  const Shape size = height_and_width(op.node, Shape{1, 1});
  const int last = rows.rank() - 1;
  op.output(DataType::F32, with(rows.shape, last, 8), [&](const Indices& at) {
    const auto field = [&](const Expr& which) {
      return cast(rows(with(at, last, which)), DataType::F32);
    };
    const auto half = [](const Expr& is_forward) {
      return select(is_forward, number(DataType::F32, 0.5), number(DataType::F32, -0.5));
    };
    const Expr corner = at[last] / 2;
    const Expr is_x = equal(at[last] % 2, 0);
    const Expr cosine = apply(Op::Cos, field(index(4)));
    const Expr sine = apply(Op::Sin, field(index(4)));
    const Expr along = field(index(2)) * half(corner < 2) * select(is_x, cosine, sine);
    const Expr across = field(index(3)) * half(equal(corner % 3, 0)) * select(is_x, -sine, cosine);
    return (field(at[last] % 2) + along + across) / pick_side({size[0], size[1]}, 1 - at[last] % 2);
  });
}

void undo_fit(Lowering& op) {
  const Value x = op.input(0);
  const View view(op, 1);
  const Shape size = height_and_width(op.node, Shape{1, 1});
  const bool are_boxes = holds_boxes(x);
  op.output(DataType::F32, x.shape, [&](const Indices& at) {
    const Expr axis = are_boxes ? at[1] % 2 : 1 - at[2] % 2;
    Expr place = view.start(at[0], axis) +
                 x(at) / pick_side({size[0], size[1]}, axis) * view.length(at[0], axis);
    if (op.node.flag("clip", true)) place = clamp(place, 0, 1);
    return are_boxes ? place : select(at[2] < 2, place, x(at));
  });
}

/// f32 [N, h, w]: each box's own sum of its frame's prototypes.
Value mix_prototypes(Lowering& op) {
  const Value weights = op.input_of_rank(0, 2);
  const Value prototypes = op.input_of_rank(1, 4);
  require(weights.type == DataType::F32 && prototypes.type == DataType::F32 &&
              prototypes.shape[1] == weights.shape[1] && prototypes.size() > 0,
          "weights {} {} and prototypes {} {} must be f32 [N, C] and [B, C, h, w]",
          name_of(weights.type), to_string(weights.shape), name_of(prototypes.type),
          to_string(prototypes.shape));
  const Operand frames = op.operand(5);
  require(frames ? frames->type == DataType::I32 && frames->shape == Extents{weights.shape[0]}
                 : prototypes.shape[0] == 1,
          "the prototypes of a batch need each box's frame, as i32 [{}]", weights.shape[0]);
  const Extents shape = {weights.shape[0], prototypes.shape[2], prototypes.shape[3]};
  return op.map(DataType::F32, shape, [&](const Indices& at) {
    const Expr frame = frames ? position_at(*frames, {at[0]}, prototypes.shape[0]) : index(0);
    return op.reduce(Op::Add, {weights.shape[1]}, [&](const Indices& kind) {
      return weights({at[0], kind[0]}) * prototypes({frame, kind[0], at[1], at[2]});
    });
  });
}

void box_masks(Lowering& op) {
  const Value levels = mix_prototypes(op);
  const Value boxes = op.input(2);
  require(boxes.type == DataType::F32 && boxes.shape == Extents{levels.shape[0], 4},
          "boxes must be f32 [{}, 4], not {} {}", levels.shape[0], name_of(boxes.type),
          to_string(boxes.shape));
  const View view(op, 3);
  Extents sides = slice(op.input_of_rank(4, 4).shape, 1, 3);
  if (op.node.has("size")) sides = {height_and_width(op.node)[0], height_and_width(op.node)[1]};
  op.output(DataType::U8, concatenate({levels.shape[0]}, sides), [&](const Indices& at) {
    Expr is_inside = boolean(true);
    const auto blend = [&](int axis, const std::function<Expr(const Expr&)>& read) {
      const Expr which = index(axis);
      const Expr pixel = cast(at[1 + axis], DataType::F32);
      const Expr side = pick_side(sides, which);
      is_inside = is_inside & (pixel >= boxes({at[0], which}) * side) &
                  (pixel < boxes({at[0], which + 2}) * side);
      const Extent last = levels.shape[1 + axis] - 1;
      const Expr shown =
          ((pixel + 0.5) / side - view.start(at[0], which)) / view.length(at[0], which);
      const Expr place = clamp(shown * levels.shape[1 + axis] - 0.5, 0, last);
      const Expr low = apply(Op::Floor, place);
      const Expr first = read(to_index(low, {0, last}));
      return first + (read(to_index(low + 1, {0, last})) - first) * (place - low);
    };
    const Expr level = blend(0, [&](const Expr& y) {
      return blend(1, [&](const Expr& x) { return levels({at[0], y, x}); });
    });
    return select(is_inside & (level > 0), number(DataType::U8, 255), number(DataType::U8, 0));
  });
}

}  // namespace

void add_fits(Operators& table) {
  const AttributeRule size = at_least("size", 1);
  table.insert({
      {"FitBox",
       {1,
        {required(size), one_of("fit", {"letterbox", "crop", "stretch", "corner"}), "whole_pixels",
         at_least("resize", 1), one_of("rounding", {"even", "down"})},
        fit_box,
        {1, 2}}},
      {"ocellus.TileBoxes",
       {.inputs = 2,
        .attributes = {required(size), required("overlap")},
        .lower = tile_boxes,
        .shape_input = 0}},
      {"MakeBoxes",
       {1, {required(one_of("coding", {"centre_size", "corners"})), size}, make_boxes}},
      {"MakeCorners", {1, {size}, make_corners}},
      {"UndoFit", {2, {size, "clip", "each_row"}, undo_fit}},
      {"BoxMasks",
       {.inputs = {5, 6}, .attributes = {size, "each_row"}, .lower = box_masks, .shape_input = 4}},
  });
}

}  // namespace ocellus
