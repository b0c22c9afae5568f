// A normalisation over a picture reads it once, in the order in which it lies in memory. One Map
// takes the mean and the spread of each channel in each run of pixels, and the sums follow from
// those:
//
//   m[c, p] = mean(x[c, 256 * p + i] for i < 256)
//   s[c, p] = sum((x[c, 256 * p + i] - m[c, p])^2 for i < 256)
//
//   sum(x - a)        ->    sum(256 * (m - a))
//   sum((x - a)^2)    ->    sum(s + 256 * (m - a)^2)
#include <algorithm>
#include <unordered_map>

#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A team of items holds this many pixels in its registers between its two passes.
constexpr int64_t kPixelsInRun = 256;
constexpr int64_t kLeastPixels = 32;
constexpr int64_t kLeastTerms = 1024;
constexpr int kTerm = kFirstBoundVariable;

/// A sum of `element` - `centre`, or of its square less `square_centre`.
struct CentredSum {
  /// Of variable kTerm, and of the `axes` in the numbering from 1, so that equal ones compare so.
  Expr element;
  Expr centre;
  Expr square_centre;  ///< Empty unless it is squared.
  Extent terms;
  Indices axes;
  Extents extents;  ///< Of the `axes`.
};

std::optional<CentredSum> as_centred_sum(const Expr& node, const Extents& extents) {
  if (node->op != Op::Reduce || node->fold != Op::Add || node->type != DataType::F32 ||
      node.operand(1)->varies || node->free >= bit(kFirstBoundVariable))
    return std::nullopt;
  const auto without_centre = [&](const Expr& x) {
    return x->op == Op::Sub && !x.operand(1)->depends_on(node->id)
               ? std::pair(x.operand(0), x.operand(1))
               : std::pair(x, like(x, 0));
  };
  const auto [term, offset] = without_centre(node.operand(0));
  const bool is_squared = term->op == Op::Mul && term.operand(0) == term.operand(1);
  const auto [element, centre] =
      is_squared ? without_centre(term.operand(0)) : std::pair(term, like(term, 0));
  CentredSum sum{.centre = is_squared ? centre : offset,
                 .square_centre = is_squared ? offset : Expr(),
                 .terms = Extent(node.operand(1))};
  if (element->bound != 0 || typical(sum.terms) < kLeastTerms) return std::nullopt;
  Bindings renamed = {{node->id, variable(kTerm, sum.terms)}};
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    if (!element->depends_on(axis)) continue;
    sum.axes.push_back(variable(axis, extents[axis]));
    sum.extents.push_back(extents[axis]);
    renamed[axis] = variable(static_cast<int>(sum.axes.size()), extents[axis]);
  }
  sum.element = substitute(element, renamed);
  return sum;
}

/// How a sum's terms divide into the channels of a group, and pixels.
struct TermOrder {
  int64_t channels = 1;
  Extent pixels;
  bool has_channels_last = false;

  Expr term(const Expr& channel, const Expr& pixel) const {
    return has_channels_last ? pixel * channels + channel : channel * pixels + pixel;
  }
  int64_t run() const {
    return pixels.is_fixed() ? std::min(pixels.fixed(), kPixelsInRun) : kPixelsInRun;
  }
  Extent runs() const { return as_own_dimension(ceil_div(pixels, run())); }
  /// Fewer than run() in the last one.
  Expr pixels_in(const Expr& number) const {
    return cast(min(pixels - number * run(), run()), DataType::F32);
  }
};

/// Nothing if the terms already follow each other in memory, as a layer norm's do.
std::optional<TermOrder> find_term_order(const Program& laid_out, const CentredSum& sum) {
  std::vector<Expr> loads = find_all(sum.element, Op::Load);
  std::erase_if(loads, [](const Expr& node) { return !node->depends_on(kTerm); });
  if (loads.empty() || sum.axes.size() + 3 > kMaxRank) return std::nullopt;
  const Expr largest = std::ranges::max(loads, {}, [&](const Expr& node) {
    return element_count(laid_out.tensors[node->id].shape).present();
  });
  const TensorSlot& source = laid_out.tensors[largest->id];
  Expr innermost;
  for (size_t axis = 0; axis < source.shape.size(); ++axis) {
    const Expr& at = largest.operand(axis);
    if (source.strides[axis].is(1) && !source.shape[axis].is(1)) innermost = at;
  }
  if (!innermost || (innermost->free & ~bit(kTerm)) == 0) return std::nullopt;
  Bindings first_row;
  int64_t channels = 1;  // From one group to the next.
  for (int axis = 1; axis <= std::ssize(sum.axes); ++axis) {
    first_row[axis] = index(0);
    const std::optional<Strided> step = split_stride(innermost, axis);
    if (innermost->depends_on(kTerm) && step && step->stride.is_fixed())
      channels = std::max(channels, step->stride.fixed());
  }
  const Expr channel = substitute(innermost, first_row);
  if (!is_multiple(index(sum.terms), channels)) return std::nullopt;
  for (const bool has_channels_last : {false, true}) {
    const TermOrder order{channels, as_dimension(sum.terms / channels), has_channels_last};
    const Expr term = order.term(variable(0, channels), variable(kTerm, order.pixels));
    if (typical(order.pixels) >= kLeastPixels &&
        !substitute(channel, {{kTerm, term}})->depends_on(kTerm))
      return order;
  }
  return std::nullopt;
}

/// Writes [mean or spread, the sum's axes, channel, run].
Primitive moments_of_runs(Program& program, const CentredSum& sum, const TermOrder& order) {
  Extents shape = sum.extents;
  shape.insert(shape.begin(), 2);
  shape.insert(shape.end(), {order.channels, order.runs()});
  const Indices at = variables_for(shape);
  const Expr first = at.back() * order.run();
  const auto element = [&](const Expr& pixel) {
    return substitute(sum.element,
                      {{kTerm, order.term(at[at.size() - 2], min(pixel, order.pixels - 1))}});
  };
  const auto sum_over_run = [&](int id, const std::function<Expr(const Expr&)>& term) {
    const Expr pixel = first + variable(id, order.run());
    const Expr value = term(element(pixel));
    return reduce(Op::Add, id, select(pixel < order.pixels, value, like(value, 0)),
                  index(order.run()));
  };
  // Differences from one element round by the spread, and not by the mean.
  const Expr sample = element(first);
  const Expr pivot =
      select(apply(Op::Abs, sample) < highest(DataType::F32), sample, like(sample, 0));
  const Expr mean = pivot + sum_over_run(kTerm, [&](const Expr& x) { return x - pivot; }) /
                                order.pixels_in(at.back());
  const Expr spread =
      sum_over_run(kTerm + 1, [&](const Expr& x) { return (x - mean) * (x - mean); });
  return {.output = program.add_tensor(DataType::F32, shape),
          .extents = shape,
          .store = at,
          .value = select(equal(at[0], 0), mean, spread)};
}

Expr sum_from_moments(const CentredSum& sum, const TermOrder& order, TensorId moments, int id) {
  const Extent count = order.runs() * order.channels;
  const Expr run = variable(id, count) / order.channels;
  const auto moment = [&](int which) {
    Indices at = sum.axes;
    at.insert(at.begin(), index(which));
    at.insert(at.end(), {variable(id, count) % order.channels, run});
    return load(moments, DataType::F32, at);
  };
  const Expr deviation = moment(0) - sum.centre;
  const Expr total = deviation * order.pixels_in(run);
  if (!sum.square_centre) return reduce(Op::Add, id, total, index(count));
  return reduce(Op::Add, id,
                moment(1) + total * deviation - sum.square_centre * order.pixels_in(run),
                index(count));
}

/// A Map of the reduction alone, with one element for each row of the `reader`.
Primitive map_of_reduction(Program& program, const Primitive& reader, const Expr& reduction) {
  Extents shape = reader.extents;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!reduction->depends_on(axis)) shape[axis] = 1;
  }
  return {.output = program.add_tensor(DataType::F32, shape),
          .extents = shape,
          .store = variables_for(shape),
          .value = reduction,
          .nodes = reader.nodes};
}

struct SharedMoments {
  TermOrder order;
  std::optional<TensorId> tensor;
};

using MomentsByElement = std::unordered_map<Expr, SharedMoments, Expr::Hasher>;

/// The elements whose variance some Map takes across their layout.
MomentsByElement find_variances(const Program& program) {
  MomentsByElement found;
  std::optional<Program> laid_out;
  for (const Primitive& map : program.primitives) {
    if (!map.is_map() || map.live || map.value->bound == 0) continue;
    for (const Expr& node : find_all(map.value, Op::Reduce)) {
      const std::optional<CentredSum> sum = as_centred_sum(node, map.extents);
      if (!sum || !sum->square_centre) continue;
      if (!laid_out) choose_layouts(laid_out.emplace(program));
      if (const auto order = find_term_order(*laid_out, *sum))
        found.emplace(sum->element, SharedMoments{*order, std::nullopt});
    }
  }
  return found;
}

}  // namespace

void split_moments(Program& program) {
  MomentsByElement shared = find_variances(program);
  if (shared.empty()) return;
  std::vector<Primitive> all;
  for (Primitive& map : program.primitives) {
    const auto from_moments = [&](const Expr& node) {
      const std::optional<CentredSum> sum = as_centred_sum(node, map.extents);
      const auto found = sum ? shared.find(sum->element) : shared.end();
      if (found == shared.end()) return node;
      auto& [order, tensor] = found->second;
      if (!surely_equal(sum->terms, order.pixels * order.channels)) return node;
      if (!tensor) {
        all.push_back(moments_of_runs(program, *sum, order));
        all.back().nodes = map.nodes;
        tensor = all.back().output;
      }
      Expr total = sum_from_moments(*sum, order, *tensor, node->id);
      if (surely_equal(count_points(map.extents, total->free), element_count(map.extents)))
        return total;
      // Otherwise a few teams would have to store the whole picture.
      all.push_back(map_of_reduction(program, map, total));
      return load(all.back().output, DataType::F32, all.back().store);
    };
    if (map.is_map() && !map.live && map.value->bound != 0)
      map.value = rewrite(map.value, from_moments);
    all.push_back(std::move(map));
  }
  program.primitives = std::move(all);
}

}  // namespace ocellus
