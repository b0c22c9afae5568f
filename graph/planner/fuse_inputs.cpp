//   t = relu(depthwise(x));  y = pointwise(t)    ->    y = pointwise(relu(the sum of x's taps))
#include <algorithm>

#include "graph/interpreter/evaluate.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/reindex.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// For one element of a gated input: the value, and its gate.
constexpr int64_t kGatingLoads = 2;
/// Up to about this many, a layer on tensor cores gates its input in less time than a pass over
/// that takes. Measured on the layers of EfficientNet-B0, on a GPU of 132 compute units.
constexpr int64_t kMostGatedChannels = 320;

bool is_pointwise(const Contraction& contraction) {
  return contraction.taps() == 1 && contraction.groups.is(1) && contraction.depth.is_fixed() &&
         surely_equal(contraction.rows.input, contraction.rows.output) &&
         surely_equal(contraction.columns.input, contraction.columns.output);
}

/// The stored value of a depthwise Contraction, as an expression of its axes.
Expr spell_out(Program& program, const Primitive& primitive) {
  const Contraction& contraction = *primitive.contraction();
  const Shape shape = {contraction.rows.taps, contraction.columns.taps, contraction.groups.fixed()};
  const Indices at = variables_for(shape);
  const TensorId weights = program.add_constant(tabulate(
      contraction.type(), shape,
      substitute(contraction.weight, {{kTapRow, at[0]}, {kTapColumn, at[1]}, {kGroup, at[2]}}),
      constants_of(program)));

  const Indices taps = variables_for(shape, kFirstBoundVariable);
  const Expr row = contraction.rows.source(variable(kRow, contraction.rows.output), taps[0]);
  const Expr column =
      contraction.columns.source(variable(kColumn, contraction.columns.output), taps[1]);
  const Expr input = substitute(contraction.input,
                                {{kRow, to_index(row, {0, contraction.rows.input - 1})},
                                 {kColumn, to_index(column, {0, contraction.columns.input - 1})}});
  const auto padded = [](const Expr& inside, const Expr& x) {
    return select(inside, x, like(x, 0));
  };
  const Expr term =
      padded(within(column, contraction.columns.input), input) *
      load(weights, contraction.type(), {taps[0], taps[1], variable(kGroup, contraction.groups)});
  const Expr along_row = reduce(Op::Add, kFirstBoundVariable + 1, term, index(shape[1]));
  const Expr sum = reduce(Op::Add, kFirstBoundVariable,
                          padded(within(row, contraction.rows.input), along_row), index(shape[0]));
  return replace(primitive.value, accumulator(contraction.type()), sum);
}

/// The loads that one element of `writer` takes; 0 if it is not of a kind to fuse.
int64_t loads_for_element(const Program& program, const Primitive& writer) {
  if (const Contraction* contraction = writer.contraction()) {
    const bool suits = contraction->is_depthwise() && contraction->rows.taps <= 3 &&
                       contraction->columns.taps <= 3 && contraction->type() == DataType::F32 &&
                       program.is_constant(contraction->weight);
    return suits ? 2 * contraction->taps() : 0;
  }
  // The last step of squeeze-and-excite.
  const bool is_gating = writer.is_map() && writer.value->op == Op::Mul &&
                         std::ranges::all_of(writer.value->operands, is_view);
  return is_gating ? kGatingLoads : 0;
}

/// Whether it is faster that `reader` computes `input`, at `loads` for each element.
bool pays(int64_t loads, const TensorSlot& input, const Contraction& reader,
          const DeviceTraits& device) {
  const CostModel& costs = device.costs;
  // A CPU copies its input anyway, and a gating adds little to that. But while its result stays
  // cached, a depthwise kernel of its own is the faster.
  if (!device.launches_are_expensive)
    return loads == kGatingLoads || input.bytes().present() >= costs.cache_bytes;
  if (loads == kGatingLoads && device.takes_half_vectors() &&
      reader.channels.present() <= kMostGatedChannels)
    return true;
  const int64_t all = loads * element_count(input.shape).present() *
                      ceil_div(reader.channels.present(), costs.staged_channels);
  return static_cast<double>(all) / costs.loads_per_second <= costs.stage_seconds;
}

}  // namespace

void fuse_into_inputs(Program& program, const DeviceTraits& device) {
  const Uses uses(program);
  for (Primitive& reader : program.primitives) {
    auto* contraction = std::get_if<Contraction>(&reader.kind);
    if (contraction == nullptr || !is_pointwise(*contraction) || is_quantised(reader) ||
        !is_view(contraction->input))
      continue;
    const std::vector<Expr> loads = find_all(contraction->input, Op::Load);
    if (loads.empty()) continue;
    const TensorId id = loads[0]->id;
    const TensorSlot slot = program.tensors[id];
    if (slot.role != Role::Intermediate || uses.writers[id].size() != 1 ||
        uses.readers[id].size() != 1 || !loads_of(reader.value, id).empty() ||
        !loads_of(contraction->weight, id).empty()) {
      continue;
    }
    const Primitive& writer = program.primitives[uses.writers[id][0]];
    const int64_t each = loads_for_element(program, writer);
    if (each == 0 || !pays(each, slot, *contraction, device)) continue;
    const std::optional<Indices> axes = invert(writer.store, writer.extents, slot.shape);
    if (!axes) continue;

    const Expr element = writer.is_map() ? writer.value : spell_out(program, writer);
    Primitive fused = reader;
    fused.redirect(id, id, [&](const Indices& at) {
      return substitute(element, bind_axes(substitute(*axes, bind_axes(at))));
    });
    fused.absorb_nodes(writer);
    if (fits_in_kernel(fused)) reader = std::move(fused);
  }
  remove_dead_code(program);
}

}  // namespace ocellus
