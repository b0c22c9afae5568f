// Numbers that a program writes without a type, as the 2 in `x * 2`.
#pragma once

#include "graph/builder/facts.h"
#include "graph/ops/operator.h"

namespace ocellus {

/// Throws if an element would change, but for the rounding of a float to a finite one. A single
/// number must not be rounded to 0 either.
Tensor convert_exactly(const Tensor& numbers, DataType type);

/// Of plain numbers that nothing else gives a type: f32, i64 or bool, or u64 if they need it.
DataType natural_type(const Tensor& numbers);

/// The type for plain numbers at `position` among a node's inputs. `others` has the facts of each
/// input that is given, and is not plain. If one of the plain ones `has_real` numbers, those that
/// must have its type are reals too.
DataType type_in_place(const Tensor& numbers, const Node& node, const Operator& op, size_t position,
                       const std::vector<std::optional<Facts>>& others, bool has_real);

/// Whether the elements of the node's input at `position` decide a shape.
bool decides_shape(const Node& node, const Operator& op, size_t position);

}  // namespace ocellus
