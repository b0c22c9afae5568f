#include "graph/ops/checks.h"

namespace ocellus {
namespace {

/// A plan serves other sizes too, so only fixed ends can be named.
std::string out_of_range(std::string_view what, const std::vector<Bounds>& allowed) {
  std::string text = fmt::format("{} is out of range", what);
  const auto& [low, high] = allowed[0];
  if (allowed.size() == 1 && low.is_fixed() && high.is_fixed() && low <= high)
    text += fmt::format(": it must be from {} to {}", low.present(), high.present());
  return text;
}

}  // namespace

void check_within(const Lowering& op, const Value& values, const Bounds& allowed,
                  std::string_view what, std::optional<int64_t> exempt) {
  op.around().add_check({values, {allowed}, out_of_range(what, {allowed}), exempt});
}

void check_indices(const Lowering& op, const Value& indices, const Extents& extents,
                   bool counts_from_end) {
  std::vector<Bounds> allowed;
  for (const Extent& extent : extents)
    allowed.push_back({counts_from_end ? -extent : Extent(0), extent - 1});
  if (!allowed.empty())
    op.around().add_check({indices, allowed, out_of_range("an index", allowed)});
}

void check_element_indices(const Lowering& op, const Value& indices, const Value& data, int axis) {
  for (int other = 0; other < data.rank(); ++other) {
    require(other == axis || indices.shape[other] <= data.shape[other],
            "indices {} are larger than data {} along axis {}", to_string(indices.shape),
            to_string(data.shape), other);
  }
  check_indices(op, indices, {data.shape[axis]});
}

void check_divisor(const Lowering& op, const Value& divisor) {
  if (is_integer(divisor.type))
    op.around().add_check({divisor, {}, "an integer is divided by zero"});
}

}  // namespace ocellus
