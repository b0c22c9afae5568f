// The tensors and the numbers that prepared primitives read. Each keeps its address, so a new run
// or new sizes only change what lies there.
#pragma once

#include <unordered_map>

#include "graph/interpreter/interpreter.h"
#include "graph/interpreter/vector/simd.h"
#include "graph/primitives/formulas.h"

namespace ocellus {

/// Whether a node's lanes are Scalars, and not 32 bits wide.
inline bool has_wide_lanes(const ExprNode& node) {
  return !node.is_index && (size_of(node.type) == 8 || node.type == DataType::U32);
}

/// The position of an element: a sum of variables times strides, and of other terms.
struct Address {
  /// A variable that is always 1, for the offset.
  static constexpr int kOne = kMaxAxes;

  std::vector<std::pair<int, Extent>> strides;  ///< A variable may have several.
  std::vector<std::pair<Expr, int64_t>> others;

  /// In the run being planned.
  int64_t stride_of(int variable) const;
  /// Whether one of the variables takes every other element, or computes a place within a row.
  bool picks_from_row(Variables variables) const;
};

class Environment {
 public:
  struct Place {
    DataType type = DataType::F32;
    Extents shape;
    Extents strides;
    std::optional<Tensor> constant;
    std::byte* data = nullptr;
  };

  /// The run-time sizes that are asked for are added to `formulas`.
  explicit Environment(Formulas& formulas) : formulas_(formulas) {}

  Place& add_tensor(TensorId id, const TensorSlot& slot);
  const Place& tensor(TensorId id) const { return tensors_.at(id); }
  Address address_of(TensorId id, const Indices& indices) const;

  /// Until set_sizes() it has the value of the run being planned.
  RunExtent extent(const Extent& extent);
  /// Of a literal, or an expression of sizes alone.
  Strip uniform(const Expr& value);
  /// The values of the formulas, with an f32 given by its bits.
  void set_sizes(std::span<const Scalar> values);

 private:
  struct Number {
    alignas(64) std::array<std::int32_t, kLanesInChunk> lanes{};
    Scalar wide{};

    void set(Scalar value) {
      wide = value;
      lanes.fill(static_cast<std::int32_t>(value.integer));
    }
  };

  Number& number_for(const Expr& value);

  FormulaWriter formulas_;
  std::unordered_map<TensorId, Place> tensors_;
  std::unordered_map<int64_t, Number> literals_;  ///< By their bits.
  std::unordered_map<Formula, Number> sizes_;
};

}  // namespace ocellus
