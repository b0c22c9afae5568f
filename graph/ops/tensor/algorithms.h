// Sorting, scanning and searching, as short chains of Maps. Each is parallel and deterministic.
// A CPU takes the serial forms that some of them offer.
#pragma once

#include "graph/ops/lowering.h"
#include "graph/primitives/order.h"

namespace ocellus {

using Predicate = std::function<Expr(const Expr& position)>;

/// How many of positions 0 to `extent` - 1 satisfy `holds`, which is true up to some point and
/// false after it. A binary search.
Expr count_leading(const Extent& extent, const Predicate& holds);

/// Whether element `a` of a list goes strictly before its element `b`.
using Precedes = std::function<Expr(const Expr& list, const Expr& a, const Expr& b)>;

/// i32 [lists, keep]: the first positions of each list once it is sorted. Equal elements keep their
/// order.
Value sort_positions(Lowering& op, const Extent& lists, const Extent& length, const Extent& keep,
                     const Precedes& precedes);

/// An element of an i32 tensor of positions below `extent`, as an index.
Expr position_at(const Value& positions, const Indices& at, const Extent& extent);

using Combine = std::function<Expr(const Expr& earlier, const Expr& later)>;

/// Each element combined with all before it along `axis`.
Value running_fold(Lowering& op, Value x, int axis, const Combine& combine);

/// i32 [..., n]: how many elements of the last axis, up to and including each, satisfy `chosen`.
Value running_count(Lowering& op, const Extents& shape, const ElementRule& chosen);

/// For a Counting: how many positions satisfy `chosen`, and its running count.
std::vector<Value> count_chosen(Lowering& op, const Extent& extent, const Predicate& chosen);
/// i32 [count]: those positions, ascending, in an operator whose Counting starts with those two.
Value compact(Lowering& op);

}  // namespace ocellus
