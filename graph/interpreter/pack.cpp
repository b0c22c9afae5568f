#include "graph/interpreter/pack.h"

#include <algorithm>
#include <utility>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// The innermost axes, up to this many points, are walked through a table that stays cached.
constexpr int64_t kInnerPoints = 8192;

/// A load whose position is the sum of a part for the outer axes and one for the inner.
struct Walk {
  const void* elements;
  Tensor outer;
  Tensor inner;
};

std::optional<Walk> plan_walk(const Expr& loaded, const Shape& shape, int outer_axes,
                              const TensorLookup& lookup) {
  if (loaded->op != Op::Load || lookup(loaded->id).type() != loaded->type) return std::nullopt;
  const Tensor& source = lookup(loaded->id);
  const Expr position = flatten(loaded->operands, source.shape());
  Shape outer = shape;
  Shape inner = shape;
  std::fill(outer.begin() + outer_axes, outer.end(), 1);
  std::fill_n(inner.begin(), outer_axes, 1);
  const Expr outer_part = substitute(position, bind_axes(variables_for(outer)));
  const Expr inner_part = position - outer_part;
  if ((inner_part->free & (bit(outer_axes) - 1)) != 0) return std::nullopt;
  return Walk{source.data(), tabulate(DataType::I32, outer, outer_part, lookup),
              tabulate(DataType::I32, inner, inner_part, lookup)};
}

template <class Store>
void walk(const Walk& weights, const std::optional<Walk>& scales, const Store& store) {
  const std::span<const int> inner = weights.inner.values<int>();
  const std::span<const int> outer = weights.outer.values<int>();
  for (size_t row = 0, at = 0; row < outer.size(); ++row, at += inner.size()) {
    const float* from = static_cast<const float*>(weights.elements) + outer[row];
    if (!scales) {
      for (size_t i = 0; i < inner.size(); ++i) store(at + i, from[inner[i]]);
      continue;
    }
    const float* scale =
        static_cast<const float*>(scales->elements) + scales->outer.values<int>()[row];
    const int* places = scales->inner.values<int>().data();
    for (size_t i = 0; i < inner.size(); ++i) store(at + i, from[inner[i]] * scale[places[i]]);
  }
}

/// For a value that is a function of one byte or of two, through a table of its results.
bool pack_from_bytes(const Expr& value, int outer_axes, const TensorLookup& lookup,
                     const NewTensor& output) {
  const std::vector<Expr> loads = find_all(value, Op::Load);
  if (loads.empty() || loads.size() > 2) return false;
  const Shape cases(loads.size(), 256);
  if (loads.size() == 2 && std::cmp_less(output.tensor.size(), element_count(cases))) return false;
  std::vector<Walk> walks;
  Expr rest = value;
  Expr function = value;
  for (const Expr& byte : loads) {
    const auto own = plan_walk(byte, output.tensor.shape(), outer_axes, lookup);
    if (!own || !is_byte(byte->type)) return false;
    rest = replace(rest, byte, load(-1 - static_cast<int>(walks.size()), byte->type, {}));
    function =
        replace(function, byte, cast(variable(static_cast<int>(walks.size()), 256), byte->type));
    walks.push_back(*own);
  }
  if (rest->free != 0) return false;
  const Tensor table = tabulate(output.tensor.type(), cases, function, lookup);
  visit_type(table.type(), [&]<class T>(T) {
    const auto* results = static_cast<const T*>(table.data());
    const std::span<const int> first = walks.front().inner.values<int>();
    const std::span<const int> last = walks.back().inner.values<int>();
    const auto start_of = [](const Walk& own, size_t row) {
      return static_cast<const std::uint8_t*>(own.elements) + own.outer.values<int>()[row];
    };
    T* to = output.as<T>();
    for (size_t row = 0; std::cmp_less(row, walks[0].outer.size()); ++row) {
      const std::uint8_t* high = start_of(walks.front(), row);
      const std::uint8_t* low = start_of(walks.back(), row);
      if (walks.size() == 1) {
        for (const int place : last) *to++ = results[low[place]];
      } else {
        for (size_t i = 0; i < last.size(); ++i)
          *to++ = results[256 * high[first[i]] + low[last[i]]];
      }
    }
  });
  return true;
}

/// Weights that are padded to whole blocks have zeros in the last block alone. Packed apart from
/// it, the others need no test. False if the value is not of that kind.
bool pack_around_padding(const Expr& value, const TensorLookup& lookup, const NewTensor& output) {
  Shape shape = output.tensor.shape();
  const auto outermost = std::ranges::find_if(shape, [](int64_t extent) { return extent > 1; });
  if (value->op != Op::Select || outermost == shape.end()) return false;
  const int axis = static_cast<int>(outermost - shape.begin());
  const int64_t last = *outermost - 1;
  const Expr unpadded = substitute(value, {{axis, variable(axis, last)}});
  if (unpadded->op == Op::Select) return false;
  std::byte* to = output.data;
  for (const auto& [part, extent] :
       {std::pair(unpadded, last), {substitute(value, {{axis, index(last)}}), 1}}) {
    *outermost = extent;
    const Tensor view = borrow({output.tensor.type(), to, shape});
    pack(part, lookup, {view, to});
    to += view.bytes().size();
  }
  return true;
}

}  // namespace

void pack(const Expr& value, const TensorLookup& lookup, const NewTensor& output) {
  if (pack_around_padding(value, lookup, output)) return;
  const Shape& shape = output.tensor.shape();
  const DataType type = output.tensor.type();
  const bool is_scaled = value->op == Op::Mul && !value->is_index;
  int outer_axes = static_cast<int>(shape.size());
  for (int64_t points = 1;
       outer_axes > 0 && (points < 64 || points * shape[outer_axes - 1] <= kInnerPoints);)
    points *= shape[--outer_axes];
  if (pack_from_bytes(value, outer_axes, lookup, output)) return;
  const auto weights = plan_walk(is_scaled ? value.operand(0) : value, shape, outer_axes, lookup);
  const auto scales =
      is_scaled ? plan_walk(value.operand(1), shape, outer_axes, lookup) : std::nullopt;
  if (!weights || is_scaled != scales.has_value() || value->type != DataType::F32 ||
      value_type(type) != DataType::F32) {
    evaluate_map(shape, value, variables_for(shape), lookup, output);
  } else if (type == DataType::F32) {
    walk(*weights, scales, [to = output.as<float>()](size_t at, float x) { to[at] = x; });
  } else {
    walk(*weights, scales, [to = output.as<Half>()](size_t at, float x) { to[at] = to_half(x); });
  }
}

}  // namespace ocellus
