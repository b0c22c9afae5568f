// The quantised type of a float tensor: how it follows from integers, scales and zero points.
//
// It is plain data. The tensor's floats are always written too, so any operator may ignore it.
#pragma once

#include "graph/ops/lowering.h"
#include "graph/primitives/intervals.h"

namespace ocellus {

/// (values - zero_point) * scale. The scale and the zero point are each one for all the values, or
/// one for each index of `axis`.
struct QuantisedTensor {
  Value values;
  Value scale;
  Operand zero_point;  ///< 0 if there is none.
  int64_t axis = 0;    ///< A negative one counts from the end.

  bool is_per_tensor() const {
    return scale.size() == 1 && (!zero_point || zero_point->size() == 1);
  }
};

/// An integer layer's result: sums * scale + bias, where the last two broadcast.
struct ScaledSums {
  Value sums;  ///< i32 or i64.
  Value scale;
  Operand bias;
};

/// Of two rescalable tensors, which broadcast.
struct QuantisedSum {
  std::shared_ptr<const Quantisation> first;
  std::shared_ptr<const Quantisation> second;
  bool subtracts = false;
};

/// A transpose by `order`, or without one a reshape.
struct Movement {
  std::optional<Shape> order;
  Extents shape;  ///< Of its result.
};

/// The tensor is its source, moved and then clamped.
struct Quantisation {
  std::variant<std::monostate, QuantisedTensor, ScaledSums, QuantisedSum> source;
  std::vector<Movement> movements;
  std::optional<Interval> clamp;
  std::vector<int> nodes;  ///< The positions of those whose work all that describes.
  /// Whether rescale() may compute it from its source. It is then f32.
  bool is_rescalable = false;
  /// It depends on a sum or a product of quantised tensors. Runtimes requantise those each in their
  /// own way, so the last bit is free. Without a source, this is all that is known.
  bool follows_arithmetic = false;

  /// The source, if the tensor holds just its elements. Else null.
  const QuantisedTensor* tensor() const {
    return clamp ? nullptr : std::get_if<QuantisedTensor>(&source);
  }
  /// Where the movements take the axis of that source. Nothing if it has one scale.
  std::optional<int> scale_axis() const;
};

/// An empty one for a tensor that has nothing to do with quantised ones.
const Quantisation& quantisation_of(const Value& x);
Value with_quantisation(Value x, Quantisation type);

/// `x` has the shape that the movements start from.
Value apply_movements(Lowering& op, Value x, const std::vector<Movement>& movements);

/// Has the primitive that was added last stand for the nodes of `type` too.
void absorb_nodes_of(Lowering& op, const Quantisation& type);

/// Completes the type of a result of a graph's node, from the node's inputs and the result's
/// readers.
void inherit_quantisation(Value& result, const std::vector<Operand>& inputs,
                          const std::function<int()>& count_readers);

using Lower = std::function<void(Lowering&)>;

/// Gives operators that are in the table already a rule for quantised types.
void wrap_operators(Operators& table, Lower (*wrapper)(const Lower&),
                    std::initializer_list<const char*> names);

}  // namespace ocellus
