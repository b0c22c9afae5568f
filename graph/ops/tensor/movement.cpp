// Operators that move elements to places fixed by shapes and attributes.
#include <algorithm>
#include <numeric>

#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

Shape first_integers(size_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void transpose(Lowering& op) {
  const Value x = op.input(0);
  Shape reversed = first_integers(x.rank());
  std::ranges::reverse(reversed);
  const std::vector<int> order = normalise_axes(op.node.integers("perm", reversed), x.rank());
  require(std::ssize(order) == x.rank(), "'perm' has {} axes, but the input has shape {}",
          order.size(), to_string(x.shape));
  Extents shape;
  for (const int axis : order) shape.push_back(x.shape[axis]);
  op.output(x.type, shape, [&](const Indices& at) {
    Indices source(x.rank());
    for (int axis = 0; axis < x.rank(); ++axis) source[order[axis]] = at[axis];
    return x(source);
  });
}

/// Each element chooses its part, since a box cannot be empty in some runs only.
Value join_by_choice(Lowering& op, const std::vector<Value>& parts, const Extents& shape,
                     int axis) {
  return op.map(parts[0].type, shape, [&](const Indices& at) {
    Expr element = parts[0](at);
    Extent start = 0;
    for (size_t i = 1; i < parts.size(); ++i) {
      start += exact(parts[i - 1].shape[axis]);
      element = select(at[axis] < start, element, parts[i](with(at, axis, at[axis] - start)));
    }
    return element;
  });
}

void concat(Lowering& op) {
  constexpr size_t kMostChoices = 16;
  std::vector<Value> parts;
  for (int i = 0; i < op.input_count(); ++i) parts.push_back(op.input(i));
  const auto filled = std::ranges::find_if(
      parts, [&](const Value& part) { return element_count(present(exact(part.shape))) > 0; });
  const Value first = filled != parts.end() ? *filled : parts[0];
  const int axis =
      first.axis(op.node.opset < 4 ? op.node.integer("axis", 1) : op.node.integer("axis"));
  const auto others = [&](const Value& part) { return exact(with(part.shape, axis, 0)); };
  const bool may_choose = parts.size() <= kMostChoices;
  // As in ONNX Runtime, a part that adds nothing may have any other extents.
  std::erase_if(parts, [&](const Value& part) {
    if (part.type != first.type || axis >= part.rank()) return false;
    const Extent length = exact(part.shape[axis]);
    if (!may_be_empty(part.shape[axis])) return length.is(0);
    return (!may_choose || present(others(part)) != present(others(first))) && length == 0;
  });
  // If `first` were empty too, the shape would be that of input 0. So the comparison is a guard.
  if (std::ssize(parts) < op.input_count() && first.id != op.input(0).id)
    static_cast<void>(exact(first.size()) > 0);
  Extents shape = with(first.shape, axis, 0);
  for (const Value& part : parts) {
    require(part.type == first.type, "cannot join {} and {}", name_of(first.type),
            name_of(part.type));
    require(part.rank() == first.rank() && others(part) == others(first),
            "cannot join shapes {} and {} along axis {}", to_string(exact(first.shape)),
            to_string(exact(part.shape)), axis);
    shape[axis] += exact(part.shape[axis]);
  }
  const auto is_doubtful = [&](const Value& part) { return may_be_empty(part.shape[axis]); };
  if (may_choose && std::ranges::any_of(parts, is_doubtful))
    return op.set_output(0, join_by_choice(op, parts, shape, axis));
  const Value result = op.declare(first.type, shape);
  Extents origin(shape.size(), 0);
  for (const Value& part : parts) {
    op.write(result, origin, with(shape, axis, part.shape[axis]), part);
    origin[axis] += part.shape[axis];
  }
  op.set_output(0, result);
}

void split(Lowering& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.node.integer("axis", 0));
  const Extent length = exact(x.shape[axis]);
  const int64_t parts = std::ssize(op.node.outputs);
  Extents sizes = op.node.has("split") ? op.node.integers("split") : Shape();
  if (!op.node.has("split") && op.has_input(1)) sizes = op.known_sizes(1);
  if (sizes.empty()) {
    const Extent even = ceil_div(length, parts);
    for (int64_t part = 0; part < parts; ++part)
      sizes.push_back(min(max(length - part * even, 0), even));
  }
  const auto fits = [&](const Extent& size) { return size >= 0 && size <= length; };
  require(std::ssize(sizes) == parts && std::ranges::all_of(sizes, fits) &&
              std::accumulate(sizes.begin(), sizes.end(), Extent(0)) == length,
          "cannot split {} elements into {} outputs of sizes {}", length, parts, to_string(sizes));
  Extent start = 0;
  for (int part = 0; part < parts; ++part) {
    op.set_output(part, op.map(x.type, with(x.shape, axis, sizes[part]), [&](const Indices& at) {
      return x(with(at, axis, at[axis] + start));
    }));
    start += sizes[part];
  }
}

/// Where a slice starts, and the position that it stops before. Both are from -1 to `extent`.
std::pair<Extent, Extent> slice_ends(const Node& node, const Extent& start, const Extent& end,
                                     bool ascends, const Extent& extent) {
  const std::string bounds = node.text("bounds", "onnx");
  const auto limited = [](const Extent& given) { return min(max(given, -kMaxIndex), kMaxIndex); };
  const auto clamped = [&](const Extent& at, int64_t least) {
    return min(max(at, least), ascends ? extent : extent - 1);
  };
  const auto place = [&](const Extent& given, int64_t least) {
    const Extent at = limited(given);
    return clamped(at < 0 ? at + extent : at, least);
  };
  const int64_t least = ascends ? 0 : -1;
  const Extent first = place(start, bounds == "onnx" ? 0 : least);
  if (bounds == "offset") {
    // The room bounds the offset first, so that the sum stays an index.
    return {first, first + (ascends ? min(max(limited(end), 0), extent - first)
                                    : max(min(limited(end), 0), -1 - first))};
  }
  // To ONNX Runtime the largest integers mean "as far as it goes", in either direction.
  const bool is_open = bounds == "onnx" && (end.is(INT32_MAX) || end.is(INT64_MAX));
  return {first, is_open && !ascends ? Extent(-1) : place(end, least)};
}

void strided_slice(Lowering& op) {
  const Value x = op.input(0);
  const Extents starts =
      op.node.has("starts") ? Extents(op.node.integers("starts")) : op.known_sizes(1);
  const Extents ends = op.node.has("ends") ? Extents(op.node.integers("ends")) : op.known_sizes(2);
  const auto axes =
      normalise_axes(op.integers("axes", 3).value_or(first_integers(starts.size())), x.rank());
  const Shape steps = op.has_input(4) ? op.known_integers(4) : Shape(starts.size(), 1);
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "starts, ends, axes and steps differ in length");
  Extents shape = x.shape;
  Extents first(x.rank(), 0);
  Extents stride(x.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    require(steps[i] != 0, "a step is 0");
    const Extent extent = exact(x.shape[axes[i]]);
    if (extent.is(0)) continue;
    const int64_t reach = extent.is_fixed() ? extent.present() : kMaxElements;
    const int64_t step = std::clamp(steps[i], -reach, reach);
    const auto [start, end] = slice_ends(op.node, starts[i], ends[i], step > 0, extent);
    const Extent distance = step > 0 ? end - start : start - end;
    shape[axes[i]] = ceil_div(max(distance, 0), std::abs(step));
    first[axes[i]] = start;
    stride[axes[i]] = step;
  }
  op.output(x.type, shape, [&](Indices at) {
    for (int axis = 0; axis < x.rank(); ++axis) at[axis] = at[axis] * stride[axis] + first[axis];
    return x(at);
  });
}

/// Where a position outside [0, extent) reads. Loads clamp, which is all that `edge` needs.
/// `symmetric`, a mirror that repeats the edge, is TFLite's.
Expr padded_source(const Expr& at, const Extent& extent, std::string_view mode) {
  if (mode == "wrap") return at % extent;
  if (mode == "symmetric") return min(at % (2 * extent), 2 * extent - 1 - at % (2 * extent));
  if (mode != "reflect" || within(at, extent) == boolean(true) || extent.is(1)) return at;
  const Extent period = max(2 * (extent - 1), 1);
  return min(at % period, period - at % period);
}

void pad(Lowering& op) {
  const Value x = op.input(0);
  const std::string mode = op.node.text("mode", "constant");
  const Extents pads = op.node.has("pads") ? Extents(op.node.integers("pads")) : op.known_sizes(1);
  const auto axes =
      normalise_axes(op.has_input(3) ? op.known_integers(3) : first_integers(x.rank()), x.rank());
  require(pads.size() == 2 * axes.size(), "{} pads were given for {} axes", pads.size(),
          axes.size());
  for (const Extent& amount : pads) {
    require(amount >= -kMaxIndex && amount <= kMaxIndex, "a pad of {} is too large", amount);
  }
  Extents shape = x.shape;
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] += pads[i] + pads[i + axes.size()];
  require(mode == "constant" || x.size() > 0 || element_count(shape) == 0,
          "mode '{}' cannot pad an empty axis", mode);
  op.output(x.type, shape, [&](Indices at) {
    Expr inside = boolean(true);
    for (size_t i = 0; i < axes.size(); ++i) {
      // Negative pads crop first, and the border is made from what is left.
      const Extent cropped = max(-pads[i], 0);
      const Extent kept = x.shape[axes[i]] - cropped + min(pads[i + axes.size()], 0);
      const Expr source = at[axes[i]] - pads[i] - cropped;
      inside = inside & within(source, kept);
      at[axes[i]] = padded_source(source, max(kept, 1), mode) + cropped;
    }
    if (mode != "constant") return x(at);
    return select(inside, x(at),
                  op.has_input(2) && op.input(2).size() > 0
                      ? op.input(2).scalar()
                      : number(x.type, op.node.real("value", 0.0F)));
  });
}

void centre_crop_or_pad(Lowering& op) {
  const Value x = op.input(0);
  const auto axes = normalise_axes(op.node.integers("axes", first_integers(x.rank())), x.rank());
  const Extents sizes = op.known_sizes(1);
  require(sizes.size() == axes.size(), "{} sizes were given for {} axes", sizes.size(),
          axes.size());
  Extents shape = x.shape;
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  op.output(x.type, shape, [&](Indices at) {
    Expr inside = boolean(true);
    for (const int axis : axes) {
      // Half the excess, rounded towards zero, with no guard on its sign.
      const Extent excess = x.shape[axis] - shape[axis];
      at[axis] = at[axis] + floor_div(max(excess, 0), 2) - floor_div(max(-excess, 0), 2);
      inside = inside & within(at[axis], x.shape[axis]);
    }
    return select(inside, x(at), number(x.type, 0));
  });
}

void triangle(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  const Extent reach = max(x.shape[x.rank() - 2], x.shape.back());
  op.output(x.type, x.shape, [&](const Indices& at) {
    const Expr diagonal =
        op.has_input(1) ? to_index(op.input(1).scalar(), {-reach, reach}) : index(0);
    const Expr above = at.back() - at[x.rank() - 2];
    return select(op.node.flag("upper", true) ? above >= diagonal : above <= diagonal, x(at),
                  number(x.type, 0));
  });
}

void expand(Lowering& op) {
  const Value x = op.input(0);
  op.output(x.type, broadcast_shapes(x.shape, as_dimensions(op.known_sizes(1))),
            [&](const Indices& at) { return x.broadcast(at); });
}

void tile(Lowering& op) {
  const Value x = op.input(0);
  Extents shape = op.known_sizes(1);
  require(std::ssize(shape) == x.rank(), "{} repeats were given for shape {}", shape.size(),
          to_string(x.shape));
  element_count(shape);
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] *= x.shape[axis];
  op.output(x.type, shape, [&](Indices at) {
    for (int axis = 0; axis < x.rank(); ++axis) at[axis] = at[axis] % x.shape[axis];
    return x(at);
  });
}

void depth_to_space(Lowering& op) {
  const Value x = op.input_of_rank(0, 4);
  const int64_t block = op.node.integer("blocksize");
  require(x.shape[1] % (block * block) == 0, "{} channels do not divide into {}x{} blocks",
          x.shape[1], block, block);
  const Extent channels = x.shape[1] / (block * block);
  const bool depth_first = op.node.text("mode", "DCR") == "DCR";
  op.output(x.type, {x.shape[0], channels, x.shape[2] * block, x.shape[3] * block},
            [&](const Indices& at) {
              const Expr cell = at[2] % block * block + at[3] % block;
              const Expr channel =
                  depth_first ? cell * channels + at[1] : at[1] * (block * block) + cell;
              return x({at[0], channel, at[2] / block, at[3] / block});
            });
}

void space_to_depth(Lowering& op) {
  const Value x = op.input_of_rank(0, 4);
  const int64_t block = op.node.integer("blocksize");
  require(x.shape[2] % block == 0 && x.shape[3] % block == 0 && block * block <= kMaxIndex,
          "shape {} does not divide into {}x{} blocks", to_string(x.shape), block, block);
  const Extent channels = x.shape[1];
  const bool depth_first = op.node.text("mode", "DCR") == "DCR";
  op.output(
      x.type, {x.shape[0], channels * block * block, x.shape[2] / block, x.shape[3] / block},
      [&](const Indices& at) {
        const Expr cell = depth_first ? at[1] / channels : at[1] % (block * block);
        const Expr channel = depth_first ? at[1] % channels : at[1] / (block * block);
        return x({at[0], channel, at[2] * block + cell / block, at[3] * block + cell % block});
      });
}

}  // namespace

void add_movement(Operators& table) {
  const std::vector<AttributeRule> blocks = {required(at_least("blocksize", 1)),
                                             one_of("mode", {"DCR", "CRD"})};
  table.insert({
      {"Transpose", {1, {"perm"}, transpose}},
      {"Concat", {{1, Arity::kAny}, {"axis"}, concat}},
      {"Split",
       sized_by({1},
                {{1, 2}, {"axis", "split", at_least("num_outputs", 1)}, split, {1, Arity::kAny}})},
      {"Slice", sized_by({1, 2, 3, 4},
                         {{1, 5},
                          {"starts", "ends", "axes", one_of("bounds", {"onnx", "numpy", "offset"})},
                          strided_slice})},
      {"Pad",
       sized_by({1, 3}, {{1, 4},
                         {"pads", "value",
                          one_of("mode", {"constant", "reflect", "edge", "wrap", "symmetric"})},
                         pad})},
      {"CenterCropPad", sized_by({1}, {2, {"axes"}, centre_crop_or_pad})},
      {"Trilu", {{1, 2}, {"upper"}, triangle}},
      {"Expand", sized_by({1}, {2, {}, expand})},
      {"Tile", sized_by({1}, {2, {}, tile})},
      {"DepthToSpace", {1, blocks, depth_to_space}},
      {"SpaceToDepth", {1, blocks, space_to_depth}},
  });
  set_emptiness(table, Emptiness::Kept, {"Expand"});
  set_emptiness(table, Emptiness::Handled, {"Concat", "Slice", "Split"});
}

}  // namespace ocellus
