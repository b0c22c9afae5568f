// A picture has too few channels for a vector of depths. It is copied so that the pixels of one
// stride lie together, and the convolution then moves by one such vector at a time.
//
//   y = conv(x[3, h, w], 7x7, stride 2)    ->    t[h, w / 2, 8] = x, and zeros
//                                                y = conv(t, 7x4, strides 2 and 1)
#include "graph/planner/half_range.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

constexpr int64_t kVector = 8;

bool reads_picture(const Program& program, const Primitive& primitive) {
  const Contract* contract = primitive.contract();
  return contract != nullptr && contract->groups.is(1) && contract->depth.is_fixed() &&
         contract->depth < kVector && contract->taps() > 1 && contract->columns.dilation == 1 &&
         contract->columns.stride <= contract->columns.taps && !is_quantised(primitive) &&
         !program.tensors[primitive.output].count && program.is_constant(contract->weight) &&
         survives_as_halves(program, contract->weight);
}

/// Gives the copy, and has `reader` read it.
Primitive pack_picture(Program& program, Primitive& reader) {
  auto& contract = std::get<Contract>(reader.kind);
  const Window columns = contract.columns;
  const int64_t channels = contract.depth;
  const int64_t taps = ceil_div(columns.taps, columns.stride);
  const int64_t depth = round_up(columns.stride * channels, kVector);
  // The pixel within the stride, and its channel. A long stride is read in vectors along the row.
  const auto split = [&](const Expr& place) {
    return columns.stride % kVector == 0 ? std::pair(place % columns.stride, place / columns.stride)
                                         : std::pair(place / channels, place % channels);
  };

  const Extents shape = {contract.batch, contract.rows.input, columns.output + (taps - 1), depth};
  const Indices at = variables_for(shape);
  const auto [pixel, channel] = split(at[3]);
  const Expr column = at[2] * columns.stride + pixel - columns.pad;
  const Expr element =
      substitute(contract.input, {{kBatch, at[0]},
                                  {kRow, at[1]},
                                  {kColumn, to_index(column, {0, columns.input - 1})},
                                  {kDepth, channel}});
  Primitive copy{.output = program.add_tensor(DataType::F32, shape),
                 .extents = shape,
                 .store = at,
                 .value = select((pixel < columns.stride) & within(column, columns.input), element,
                                 like(element, 0)),
                 .nodes = reader.nodes};

  const auto [own_pixel, own_channel] = split(variable(kDepth, depth));
  const Expr tap = variable(kTapColumn, taps) * columns.stride + own_pixel;
  const Expr weight = substitute(contract.weight,
                                 {{kTapColumn, min(tap, columns.taps - 1)}, {kDepth, own_channel}});
  contract.weight =
      select((own_pixel < columns.stride) & (tap < columns.taps), weight, like(weight, 0));
  contract.input = load(copy.output, DataType::F32, {at[0], at[1], at[2], variable(kDepth, depth)});
  contract.depth = depth;
  contract.columns = {.input = shape[2], .output = columns.output, .taps = taps};
  return copy;
}

}  // namespace

void pack_pictures(Program& program) {
  std::vector<Primitive> all;
  for (Primitive& primitive : program.primitives) {
    if (reads_picture(program, primitive)) all.push_back(pack_picture(program, primitive));
    all.push_back(std::move(primitive));
  }
  program.primitives = std::move(all);
}

}  // namespace ocellus
