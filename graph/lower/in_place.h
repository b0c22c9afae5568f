// Ifs and Loops within one program: an If that the host decides is folded, and a Loop is unrolled.
#pragma once

#include "graph/lower/region_lowering.h"

namespace ocellus {

/// Lowers the body's statements from `first` on, and gives the position of the one that ends the
/// region.
size_t lower_statements(RegionLowering& region, const Body& body, size_t first);

// What an If and a Loop ask of their tensors, in place or not. Each throws.
void check_condition(const Origin& origin, DataType type, const Extents& shape);
void check_iteration_count(const Origin& origin, DataType type, const Extents& shape);
void check_state(const Origin& origin, DataType before, DataType after);

/// What a Loop that makes no iteration collects. `operands` are its inputs.
std::vector<Value> empty_collections(RegionLowering& region, const Statement& loop,
                                     const std::vector<Operand>& operands);

struct Iterations {
  /// As the body's, with a row for each iteration in what is collected.
  std::vector<Operand> results;
  int64_t count = 0;
  Operand made;  ///< An i64: how many of them count, unless the limit alone tells.
};

/// A small iteration takes less time than a launch. So for a region that is a loop's whole body,
/// and has given `results`, this adds further iterations. Those past the loop's end change nothing.
std::optional<Iterations> add_iterations(RegionLowering& region, const Body& body,
                                         const std::vector<Operand>& results);

}  // namespace ocellus
