//   y[c] = sum(x[c, i] for i < 4096) / n    ->    t[p, c] = sum(x[c, 256 * p + i] for i < 256)
//                                                 y[c] = sum(t[p, c] for p < 16) / n
#include <algorithm>

#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// One work-group gets through a shorter reduction before a second kernel would have started.
constexpr int64_t kLeastLength = 2048;
constexpr int64_t kLeastPartLength = 256;
/// What keeps a compute unit busy.
constexpr int64_t kRowsInUnit = 128;

/// The length of a part, which divides the whole if a length near the ideal one does.
int64_t length_of_part(int64_t length, int64_t rows, const DeviceTraits& device) {
  const int64_t wanted_parts = ceil_div(kRowsInUnit * device.compute_units, rows);
  const int64_t ideal = std::max(kLeastPartLength, ceil_div(length, wanted_parts));
  for (int64_t part = ideal; part < 2 * ideal; ++part) {
    if (length % part == 0) return part;
  }
  return round_up(ideal, kLeastPartLength);
}

/// Gives the Map of the parts, and has `map` fold those instead.
std::optional<Primitive> split(Program& program, Primitive& map, const DeviceTraits& device) {
  if (!map.is_map() || map.live || map.has_run_time_sizes()) return std::nullopt;
  const std::vector<Expr> reductions = find_all(map.value, Op::Reduce);
  if (reductions.size() != 1 || reductions[0].operand(1)->op != Op::Literal) return std::nullopt;
  const Expr& whole = reductions[0];
  const int64_t length = whole.operand(1)->integer;
  const int64_t rows = element_count(map.extents).fixed();
  if (length < kLeastLength || count_points(map.extents, whole->free) != rows ||
      map.extents.size() == kMaxRank || whole->is_index)
    return std::nullopt;
  const int64_t part = length_of_part(length, rows, device);
  const int64_t parts = ceil_div(length, part);
  if (parts < 4) return std::nullopt;

  Extents shape = map.extents;
  shape.push_back(parts);
  const Indices at = variables_for(shape);
  const Expr position = at.back() * part + variable(whole->id, part);
  const Expr term = substitute(whole.operand(0), {{whole->id, min(position, length - 1)}});
  Primitive first{
      .output = program.add_tensor(whole->type, shape),
      .extents = shape,
      .store = at,
      .value = reduce(whole->fold, whole->id,
                      select(position < length, term, identity_of(whole->fold, whole->type)),
                      index(part)),
      .nodes = map.nodes};
  Indices read = at;
  read.back() = variable(whole->id, parts);
  map.value =
      replace(map.value, whole,
              reduce(whole->fold, whole->id, load(first.output, whole->type, read), index(parts)));
  return first;
}

}  // namespace

void split_long_reductions(Program& program, const DeviceTraits& device) {
  const auto first_moments = static_cast<TensorId>(program.tensors.size());
  split_moments(program);
  std::vector<Primitive> all;
  for (Primitive& primitive : program.primitives) {
    const bool folds_parts =
        std::ranges::any_of(primitive.reads(), [&](TensorId id) { return id >= first_moments; });
    if (auto parts = folds_parts ? std::nullopt : split(program, primitive, device))
      all.push_back(*std::move(parts));
    all.push_back(std::move(primitive));
  }
  program.primitives = std::move(all);
}

}  // namespace ocellus
