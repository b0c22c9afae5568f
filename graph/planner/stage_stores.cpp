// Passes that replace a slow store.
#include "graph/planner/stage_stores.h"

#include <algorithm>

#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// More than a first-level cache has ways.
constexpr int64_t kLeastPlanes = 16;
constexpr size_t kPlaneAxis = 1;
/// Fewer take less time, one by one, than another kernel does.
constexpr int64_t kLeastWideResults = 1024;

bool scatters_over_planes(const Primitive& layer, const TensorSlot& slot) {
  return layer.contraction() != nullptr && slot.role == Role::Output &&
         slot.type == DataType::F32 && !slot.count && slot.shape.size() == 4 &&
         slot.shape[kPlaneAxis].present() >= kLeastPlanes &&
         layer.store[kPlaneAxis]->depends_on(kChannel) &&
         layer.store.back()->depends_on(kChannel) && layer.store.back()->depends_on(kColumn);
}

/// The Map that does the work of these, if they fill a tensor's short innermost axis in turn.
std::optional<Primitive> interleave_parts(const TensorSlot& slot,
                                          std::span<const Primitive> parts) {
  constexpr int64_t kMostChannels = 4;
  constexpr int64_t kLeastElements = 4096;
  if (parts.size() < 2 || slot.count || slot.shape.empty() || !slot.strides.back().is(1) ||
      !slot.shape.back().is_fixed() || slot.shape.back() > kMostChannels ||
      typical(element_count(slot.shape)) < kLeastElements)
    return std::nullopt;
  const int last = static_cast<int>(slot.shape.size()) - 1;
  Primitive all{
      .output = parts[0].output, .extents = slot.shape, .store = variables_for(slot.shape)};
  const Expr channel = all.store[last];
  int64_t first = 0;
  for (const Primitive& part : parts) {
    if (!part.is_map() || part.live || part.value->bound != 0 ||
        part.extents.size() != slot.shape.size() || !part.extents[last].is_fixed() ||
        !loads_of(part.value, part.output).empty())
      return std::nullopt;
    Indices expected = variables_for(part.extents);
    expected[last] = expected[last] + first;
    if (part.store != expected ||
        !std::equal(slot.shape.begin(), slot.shape.end() - 1, part.extents.begin(),
                    [](const Extent& a, const Extent& b) { return surely_equal(a, b); }))
      return std::nullopt;
    const int64_t count = part.extents[last].fixed();
    Indices at = all.store;
    at[last] = clamp(channel - first, 0, count - 1);
    const Expr value = cast(substitute(part.value, bind_axes(at)), value_type(slot.type));
    all.value = first == 0 ? value : select(channel < first, all.value, value);
    all.absorb_nodes(part);
    first += count;
  }
  return slot.shape.back().is(first) && fits_in_kernel(all) ? std::optional(all) : std::nullopt;
}

}  // namespace

//   y[i, 0] = a[i];  y[i, 1] = b[i]    ->    y[i, c] = c < 1 ? a[i] : b[i]
void join_interleaved_stores(Program& program, const DeviceTraits& device) {
  std::vector<Primitive>& all = program.primitives;
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(
        first, all.end(), [&](const Primitive& each) { return each.output != first->output; });
    const bool suits =
        device.takes_serial_forms || std::all_of(first, end, [](const Primitive& each) {
          return each.is_map() && is_view(each.value);
        });
    const auto joined =
        suits ? interleave_parts(program.tensors[first->output], {first, end}) : std::nullopt;
    if (joined) *first = *joined;
    first = joined ? all.erase(first + 1, end) : end;
  }
}

// A transposed convolution interleaves its channels along a row. In an NCHW output neither a vector
// of channels nor a run of pixels is then contiguous, and the planes evict each other from a cache.
//
//   y[n, c, 2h + i, 2w + j] = conv(x)    ->    t[n, 2h + i, 2w + j, c] = conv(x);  y = transpose(t)
void stage_scattered_stores(Program& program) {
  const Uses uses(program);
  for (auto each = program.primitives.begin(); each != program.primitives.end(); ++each) {
    const TensorId output = each->output;
    if (!scatters_over_planes(*each, program.tensors[output]) || uses.writers[output].size() != 1)
      continue;
    const Extents shape = program.tensors[output].shape;
    const Indices at = variables_for(shape);
    const auto channels_last = [](const auto& all) {
      return std::vector{all[0], all[2], all[3], all[kPlaneAxis]};
    };
    each->output = program.add_tensor(DataType::F32, channels_last(shape));
    each->store = channels_last(each->store);
    Primitive copy{.output = output,
                   .extents = shape,
                   .store = at,
                   .value = load(each->output, DataType::F32, channels_last(at)),
                   .nodes = each->nodes};
    each = program.primitives.insert(each + 1, std::move(copy));
  }
}

//   y = i64(argmax(x))    ->    t = argmax(x);  y = i64(t)
void stage_wide_stores(Program& program) {
  for (auto each = program.primitives.begin(); each != program.primitives.end(); ++each) {
    const Expr wide = each->value;
    if (!each->is_map() || each->live || wide->op != Op::Cast || wide->type != DataType::I64 ||
        wide->bound == 0 || wide.operand(0)->is_index || wide.operand(0)->type != DataType::I32 ||
        element_count(each->extents).present() < kLeastWideResults)
      continue;
    const Indices at = variables_for(each->extents);
    Primitive narrow{.output = program.add_tensor(DataType::I32, each->extents),
                     .extents = each->extents,
                     .store = at,
                     .value = wide.operand(0),
                     .nodes = each->nodes};
    each->value = cast(load(narrow.output, DataType::I32, at), DataType::I64);
    each = program.primitives.insert(each, std::move(narrow));
  }
}

}  // namespace ocellus
