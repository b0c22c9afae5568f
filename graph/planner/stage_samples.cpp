// With the channels innermost, each tap of a sample is a whole vector, and its place and its weight
// are computed once for all channels. In planes, each element needs a gather of its own.
//
//   y[n, c, p] = sum(w * x[c, place(n, p)])    ->    s[q, c] = x[c, q]
//                                                    t[n, p, c] = sum(w * s[place(n, p), c])
//                                                    y[n, c, p] = t[n, p, c]
#include "graph/planner/stage_samples.h"

#include <algorithm>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A vector of the widest kind.
constexpr int64_t kLeastSampledChannels = 16;

struct SampledChannels {
  TensorId source = 0;
  size_t source_axis = 0;
  size_t axis = 0;  ///< Of the Map.
};

/// The taps in the deepest nest of reductions. A count that data decides is taken as 2.
int64_t count_taps(const Expr& value) {
  int64_t most = 1;
  for (const Expr& reduction : find_all(value, Op::Reduce)) {
    const Expr& count = reduction.operand(1);
    most = std::max(
        most, (count->op == Op::Literal ? count->integer : 2) * count_taps(reduction.operand(0)));
  }
  return most;
}

double typical_elements(const Extents& extents) {
  double count = 1;
  for (const Extent& extent : extents) count *= static_cast<double>(typical(extent));
  return count;
}

std::optional<SampledChannels> find_sampled_channels(const Program& program, const Primitive& map) {
  if (!map.is_map() || map.live || map.value->bound == 0 || map.value->type != DataType::F32 ||
      program.tensors[map.output].count || program.tensors[map.output].type != DataType::F32)
    return std::nullopt;
  const std::vector<Expr> loads = find_all(map.value, Op::Load);
  for (size_t axis = 0; axis < map.extents.size(); ++axis) {
    const Extent& channels = map.extents[axis];
    if (!channels.is_fixed() || channels < kLeastSampledChannels) continue;
    const auto varies = [&](const Expr& x) { return x->depends_on(static_cast<int>(axis)); };
    if (std::ranges::count_if(loads, varies) != 1) continue;
    const Expr tap = *std::ranges::find_if(loads, varies);
    const TensorSlot& source = program.tensors[tap->id];
    const auto channel =
        std::ranges::find(tap->operands, variable(static_cast<int>(axis), channels));
    const auto is_computed = [](const Expr& at) { return !find_all(at, Op::Floor).empty(); };
    if (channel == tap->operands.end() || std::ranges::count_if(tap->operands, varies) != 1 ||
        std::ranges::none_of(tap->operands, is_computed) || source.type != DataType::F32 ||
        source.count || source.data || tap->id == map.output)
      continue;
    // Copying an element costs about as much as gathering one.
    if (typical_elements(map.extents) * static_cast<double>(count_taps(map.value)) <
        2 * static_cast<double>(element_count(source.shape).present()))
      continue;
    return SampledChannels{tap->id, static_cast<size_t>(channel - tap->operands.begin()), axis};
  }
  return std::nullopt;
}

template <class List>
List with_axis_last(List list, size_t axis) {
  const auto own = list.begin() + static_cast<std::ptrdiff_t>(axis);
  std::rotate(own, own + 1, list.end());
  return list;
}

/// Has `map` read a copy of its source, and gives the Map that makes the copy.
Primitive stage_source(Program& program, Primitive& map, const SampledChannels& sampled) {
  const Extents shape = program.tensors[sampled.source].shape;
  const Indices at = variables_for(shape);
  const TensorId copy =
      program.add_tensor(DataType::F32, with_axis_last(shape, sampled.source_axis));
  map.redirect(sampled.source, copy, [&](const Indices& place) {
    return load(copy, DataType::F32, with_axis_last(place, sampled.source_axis));
  });
  return {.output = copy,
          .extents = shape,
          .store = with_axis_last(at, sampled.source_axis),
          .value = load(sampled.source, DataType::F32, at),
          .nodes = map.nodes};
}

/// Has `map` write a tensor of its own, and gives the Map that moves that to its output.
Primitive stage_result(Program& program, Primitive& map, size_t axis) {
  Primitive copy{
      .output = map.output, .extents = map.extents, .store = map.store, .nodes = map.nodes};
  map.output = program.add_tensor(DataType::F32, with_axis_last(map.extents, axis));
  map.store = with_axis_last(variables_for(map.extents), axis);
  copy.value = load(map.output, DataType::F32, map.store);
  return copy;
}

}  // namespace

void stage_sampled_channels(Program& program) {
  const Uses uses(program);
  std::vector<Primitive> staged;
  for (int position = 0; position < std::ssize(program.primitives); ++position) {
    Primitive map = program.primitives[position];
    const std::optional<SampledChannels> sampled = find_sampled_channels(program, map);
    // A part of a concat may still be unwritten.
    if (!sampled || std::ranges::any_of(uses.writers[sampled->source],
                                        [&](int writer) { return writer > position; })) {
      staged.push_back(std::move(map));
      continue;
    }
    if (!program.tensors[sampled->source].strides[sampled->source_axis].is(1))
      staged.push_back(stage_source(program, map, *sampled));
    const auto step = split_stride(offset_of(map.store, program.tensors[map.output].strides),
                                   static_cast<int>(sampled->axis));
    std::optional<Primitive> result;
    if (!step || !step->stride.is(1)) result = stage_result(program, map, sampled->axis);
    staged.push_back(std::move(map));
    if (result) staged.push_back(*std::move(result));
  }
  program.primitives = std::move(staged);
}

}  // namespace ocellus
