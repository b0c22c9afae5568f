// The layers that make an Attention's operands from one input become one wide layer, which has
// larger tiles and needs one launch.
//
//   q = x * a;  k = x * b;  y = attention(q, k, v)
//       ->    p = x * [a, b];  y = attention(p[:, :n], p[:, n:], v)
#include <algorithm>

#include "graph/planner/half_range.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/reindex.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

struct Projection {
  int position = 0;
  Indices axes;  ///< Its variables, from the coordinates of its output.
};

/// The layer that writes `operand`, if that depends on nothing but its input, and only Maps
/// read it besides.
std::optional<Projection> find_projection(const Program& program, const Uses& uses,
                                          const Expr& operand, const DeviceTraits& device) {
  if (operand->op != Op::Load) return std::nullopt;
  const TensorId id = operand->id;
  const TensorSlot& slot = program.tensors[id];
  if (slot.role != Role::Intermediate || slot.type != DataType::F32 || slot.count ||
      slot.is_speculative || uses.is_kept[id] || uses.writers[id].size() != 1 ||
      std::ranges::count_if(uses.readers[id],
                            [&](int user) { return !program.primitives[user].is_map(); }) != 1)
    return std::nullopt;
  const Primitive& layer = program.primitives[uses.writers[id][0]];
  const Contraction* contraction = layer.contraction();
  if (contraction == nullptr || layer.live || is_quantised(layer) || !contraction->groups.is(1) ||
      contraction->taps() != 1 || !contraction->channels.is_fixed() ||
      contraction->channels % 8 != 0 || !program.is_constant(contraction->weight) ||
      loads_bytes(contraction->weight) ||
      !std::ranges::all_of(find_all(layer.value, Op::Load),
                           [&](const Expr& node) { return program.is_constant(node); }))
    return std::nullopt;
  // Smaller layers share a launch as they are, and joined weights take longer to pack.
  if (2 * estimate_operations(layer) <
          device.costs.launch_seconds * device.costs.operations_per_second ||
      (device.stores_halves && !survives_as_halves(program, contraction->weight)))
    return std::nullopt;
  const auto axes = invert(layer.store, layer.extents, slot.shape);
  return axes ? std::optional(Projection{uses.writers[id][0], *axes}) : std::nullopt;
}

bool have_same_input(const Contraction& a, const Contraction& b) {
  const auto is_alike = [](const Window& x, const Window& y) {
    return x.stride == y.stride &&
           surely_equal(Extents{x.input, x.output, x.pad}, Extents{y.input, y.output, y.pad});
  };
  return a.input == b.input && surely_equal(Extents{a.batch, a.depth}, Extents{b.batch, b.depth}) &&
         is_alike(a.rows, b.rows) && is_alike(a.columns, b.columns);
}

/// The first of the `parts` takes on the work of all, and the others become dead code.
void join_into_first(Program& program, const Uses& uses, const std::vector<Projection>& parts) {
  Primitive joined = program.primitives[parts[0].position];
  auto& contraction = std::get<Contraction>(joined.kind);
  contraction.channels = 0;
  for (const Projection& part : parts)
    contraction.channels += program.primitives[part.position].contraction()->channels;
  joined.extents = contraction.extents();
  joined.store = variables_for(joined.extents);
  joined.output = program.add_tensor(DataType::F32, joined.extents);
  const Expr channel = joined.store[kChannel];
  int64_t start = 0;
  for (const Projection& part : parts) {
    const Primitive& layer = program.primitives[part.position];
    const int64_t count = layer.contraction()->channels.fixed();
    // A remainder keeps vectors of channels whole, where a clamp would not.
    const Bindings own = {{kChannel, (channel + (round_up(start, count) - start)) % count}};
    const auto from_here = [&](const Expr& value, const Expr& before) {
      return start == 0 ? substitute(value, own)
                        : select(channel < start, before, substitute(value, own));
    };
    contraction.weight = from_here(layer.contraction()->weight, contraction.weight);
    joined.value = from_here(layer.value, joined.value);
    joined.absorb_nodes(layer);
    for (const int reader : uses.readers[layer.output]) {
      program.primitives[reader].redirect(layer.output, joined.output, [&](const Indices& at) {
        Indices point = substitute(part.axes, bind_axes(at));
        point[kChannel] = point[kChannel] + start;
        return load(joined.output, DataType::F32, point);
      });
    }
    start += count;
  }
  program.primitives[parts[0].position] = std::move(joined);
}

}  // namespace

void join_projections(Program& program, const DeviceTraits& device) {
  const Uses uses(program);
  for (const Primitive& primitive : program.primitives) {
    const Attention* attention = primitive.attention();
    if (attention == nullptr) continue;
    std::vector<Projection> parts;
    // The keys come first: in attention across two sequences, only the values share their input.
    for (const Expr& operand : {attention->key, attention->value, attention->query}) {
      const auto part = find_projection(program, uses, operand, device);
      const auto layer = [&](const Projection& each) {
        return *program.primitives[each.position].contraction();
      };
      if (part && std::ranges::count(parts, part->position, &Projection::position) == 0 &&
          (parts.empty() || have_same_input(layer(parts[0]), layer(*part))))
        parts.push_back(*part);
    }
    std::ranges::sort(parts, {}, &Projection::position);
    if (parts.size() > 1) join_into_first(program, uses, parts);
  }
  remove_dead_code(program);
}

}  // namespace ocellus
