// A picture has too few channels for a vector of depths. It is copied so that the pixels of one
// stride, or of several, lie together, and the convolution then takes one such vector for each tap.
//
//   y = conv(x[3, h, w], 7x7, stride 2)    ->    t[h, w / 2, 8] = x, and zeros
//                                                y = conv(t, 7x4, strides 2 and 1)
#include <algorithm>

#include "graph/planner/half_range.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// The depths that the device loads at once for it, or 0.
int64_t vector_for(const Program& program, const Primitive& primitive, const DeviceTraits& device) {
  const Contraction& contraction = *primitive.contraction();
  if (contraction.depths_in_word() == 4) return device.copies_bytes ? 16 : 0;
  return device.packs_pictures && !is_quantised(primitive) &&
                 survives_as_halves(program, contraction.weight)
             ? 8
             : 0;
}

bool may_read_picture(const Program& program, const Primitive& primitive) {
  const Contraction* contraction = primitive.contraction();
  return contraction != nullptr && contraction->groups.is(1) && contraction->depth.is_fixed() &&
         contraction->depth < 16 && contraction->taps() > 1 && contraction->columns.dilation == 1 &&
         contraction->columns.stride <= contraction->columns.taps &&
         !program.tensors[primitive.output].count && program.is_constant(contraction->weight);
}

/// A video's first layer has the channels of several frames for its depth.
bool needs_packing(const Contraction& contraction, int64_t vector) {
  constexpr int64_t kLeastRaggedTaps = 25;  // Fewer would not repay the copy.
  return contraction.depth < vector ||
         (vector > 0 && contraction.depth % vector != 0 && contraction.taps() >= kLeastRaggedTaps);
}

/// Gives the copy, and has `reader` read it.
Primitive pack_picture(Program& program, Primitive& reader, int64_t vector) {
  auto& contraction = std::get<Contraction>(reader.kind);
  const Window columns = contraction.columns;
  const int64_t channels = contraction.depth.fixed();
  const int64_t strides = std::clamp<int64_t>(vector / (columns.stride * channels), 1,
                                              ceil_div(columns.taps, columns.stride));
  const int64_t span = strides * columns.stride;
  const int64_t taps = ceil_div(columns.taps, span);
  const int64_t depth = round_up(span * channels, vector);
  // The pixel within the span, and its channel. A long span is read in vectors along the row.
  const auto split = [&](const Expr& place) {
    return span % 8 == 0 ? std::pair(place % span, place / span)
                         : std::pair(place / channels, place % channels);
  };

  const Extents shape = {contraction.batch, contraction.rows.input,
                         columns.output + (taps - 1) * strides, depth};
  const Indices at = variables_for(shape);
  const auto [pixel, channel] = split(at[3]);
  const Expr column = at[2] * columns.stride + pixel - columns.pad;
  const Expr element =
      substitute(contraction.input, {{kBatch, at[0]},
                                     {kRow, at[1]},
                                     {kColumn, to_index(column, {0, columns.input - 1})},
                                     {kDepth, min(channel, channels - 1)}});
  const DataType type = element->type;
  Primitive copy{
      .output = program.add_tensor(type, shape),
      .extents = shape,
      .store = at,
      .value = select((at[3] < span * channels) & within(column, columns.input), element,
                      contraction.padding ? cast(contraction.padding, type) : like(element, 0)),
      .nodes = reader.nodes};

  const Expr place = variable(kDepth, depth);
  const auto [own_pixel, own_channel] = split(place);
  const Expr tap = variable(kTapColumn, taps) * span + own_pixel;
  const Expr weight = substitute(contraction.weight, {{kTapColumn, min(tap, columns.taps - 1)},
                                                      {kDepth, min(own_channel, channels - 1)}});
  contraction.weight =
      select((place < span * channels) & (tap < columns.taps), weight, like(weight, 0));
  contraction.input = load(copy.output, type, {at[0], at[1], at[2], place});
  contraction.depth = depth;
  contraction.columns = {
      .input = shape[2], .output = columns.output, .taps = taps, .dilation = strides};
  return copy;
}

/// Has the copy compute what it alone reads, if that is a function of one element, such as a
/// quantisation.
void take_in_source(const Program& program, const Uses& uses, Primitive& copy) {
  for (const TensorId id : copy.reads()) {
    const TensorSlot& slot = program.tensors[id];
    if (slot.role != Role::Intermediate || uses.writers[id].size() != 1 ||
        uses.readers[id].size() != 1)
      continue;
    const Primitive& writer = program.primitives[uses.writers[id][0]];
    if (!writer.is_map() || writer.value->bound != 0 || writer.store != variables_for(slot.shape) ||
        find_all(writer.value, Op::Load).size() != 1)
      continue;
    copy.redirect(id, id,
                  [&](const Indices& at) { return substitute(writer.value, bind_axes(at)); });
    copy.absorb_nodes(writer);
  }
}

}  // namespace

void pack_pictures(Program& program, const DeviceTraits& device) {
  const Uses uses(program);
  std::vector<Primitive> all;
  for (Primitive& primitive : program.primitives) {
    if (may_read_picture(program, primitive)) {
      const int64_t vector = vector_for(program, primitive, device);
      if (needs_packing(*primitive.contraction(), vector)) {
        all.push_back(pack_picture(program, primitive, vector));
        take_in_source(program, uses, all.back());
      }
    }
    all.push_back(primitive);
  }
  program.primitives = std::move(all);
  remove_dead_code(program);
}

}  // namespace ocellus
