// What a primitive costs, and what else fusion and scheduling ask about one. Estimates go by
// the present values of run-time sizes.
#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// The evaluator takes about a second for this much. Planning asks no more of it at once.
constexpr double kMaxHostOperations = 2e8;

/// Whether `value` only picks an element, or computes one from its position at next to no cost.
/// It may convert the element, and take a zero point from it. It may also scale a byte.
bool is_view(const Expr& value);

/// Whether `value` loads an 8-bit tensor.
bool loads_bytes(const Expr& value);

/// If `value` gives floats from many constant bytes, and from smaller constants such as their
/// scales: the load of those bytes.
std::optional<Expr> find_quantised_weights(const Program& program, const Expr& value);

/// The axes that some reduction in `value` depends on. A kernel computes its reductions once for
/// each point of these, and shares them along the other axes: the row.
Variables reduction_axes(const Expr& value);

/// How many points the axes in `axes` span.
Extent count_points(const Extents& extents, Variables axes);

/// Roughly, the arithmetic operations of one run, without a Contraction's own products.
double estimate_work(const Primitive& primitive);

/// Whether it is a Contraction that sums whole numbers, or rounds its sum to one. It must stay
/// exact.
bool is_quantised(const Primitive& primitive);

/// Two for each product of a Contraction or an Attention, as is usual; for a Map, its work.
double estimate_operations(const Primitive& primitive);

/// The bytes that it writes, and those that it reads if it reads none twice.
double estimate_traffic(const Program& program, const Primitive& primitive);

/// Whether a kernel for it stays quick to compile, and within every device's limit on arguments.
bool fits_in_kernel(const Primitive& primitive);

}  // namespace ocellus
