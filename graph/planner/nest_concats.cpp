// In a dense block each concat repeats the one before it. Once they are nested, write_in_place puts
// them all in the last one, and no part is copied.
//
//   p = [a, b];  q = [a, b, c]    ->    p = [a, b];  q = [p, c]
#include <algorithm>
#include <span>

#include "graph/planner/passes.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A Map that copies a whole tensor into a larger one.
struct ConcatPart {
  int position = 0;
  TensorId source = 0;
  Indices origin;
};

/// Empty unless such Maps, and no others, write the tensor.
std::vector<ConcatPart> parts_of_concat(const Program& program, const std::vector<int>& writers) {
  std::vector<ConcatPart> parts;
  for (const int position : writers) {
    const Primitive& copy = program.primitives[position];
    if (!copy.is_map() || copy.live || copy.value->op != Op::Load) return {};
    const Indices at = variables_for(copy.extents);
    if (copy.value->operands != at || copy.store.size() != at.size() ||
        !surely_equal(copy.extents, program.tensors[copy.value->id].shape))
      return {};
    parts.push_back({position, copy.value->id, {}});
    for (size_t axis = 0; axis < at.size(); ++axis) {
      parts.back().origin.push_back(copy.store[axis] - at[axis]);
      if (parts.back().origin.back()->varies) return {};
    }
  }
  return parts;
}

/// Whether `outer` starts with the parts of `inner`, in the same arrangement.
bool starts_with_parts(std::span<const ConcatPart> outer, std::span<const ConcatPart> inner) {
  const auto is_alike = [&](const ConcatPart& theirs, const ConcatPart& own) {
    if (theirs.source != own.source) return false;
    for (size_t axis = 0; axis < own.origin.size(); ++axis) {
      if (theirs.origin[axis] != outer[0].origin[axis] + own.origin[axis]) return false;
    }
    return true;
  };
  return inner.size() <= outer.size() &&
         std::ranges::equal(outer.first(inner.size()), inner, is_alike);
}

}  // namespace

void nest_concats(Program& program) {
  const Uses uses(program);
  // The concats so far, by their first parts.
  std::multimap<TensorId, std::vector<ConcatPart>> earlier;
  std::vector<bool> is_dropped(program.primitives.size());
  for (int position = 0; position < std::ssize(program.primitives); ++position) {
    const TensorId id = program.primitives[position].output;
    const std::vector<int>& writers = uses.writers[id];
    if (writers.size() < 2 || writers.back() != position || program.tensors[id].count) continue;
    const std::vector<ConcatPart> parts = parts_of_concat(program, writers);
    for (size_t first = 0; first < parts.size();) {
      std::span<const ConcatPart> longest;
      const auto [from, to] = earlier.equal_range(parts[first].source);
      for (auto each = from; each != to; ++each) {
        const std::vector<ConcatPart>& inner = each->second;
        if (inner.size() > longest.size() && inner.size() < parts.size() &&
            inner.back().position < parts[first].position &&
            starts_with_parts(std::span(parts).subspan(first), inner))
          longest = inner;
      }
      if (!longest.empty()) {
        const TensorId inner = program.primitives[longest[0].position].output;
        Primitive& copy = program.primitives[parts[first].position];
        copy.extents = program.tensors[inner].shape;
        const Indices at = variables_for(copy.extents);
        copy.value = load(inner, copy.value->type, at);
        for (size_t axis = 0; axis < at.size(); ++axis)
          copy.store[axis] = at[axis] + parts[first].origin[axis];
        for (size_t i = 1; i < longest.size(); ++i) is_dropped[parts[first + i].position] = true;
      }
      first += std::max<size_t>(longest.size(), 1);
    }
    if (!parts.empty() && program.tensors[id].role == Role::Intermediate && !uses.is_kept[id])
      earlier.emplace(parts[0].source, parts);
  }
  std::vector<Primitive> kept;
  for (size_t position = 0; position < is_dropped.size(); ++position) {
    if (!is_dropped[position]) kept.push_back(std::move(program.primitives[position]));
  }
  program.primitives = std::move(kept);
}

}  // namespace ocellus
