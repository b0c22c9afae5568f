// The generated functions that a kernel's .cl file calls, for its fused loads and its epilogue.
#pragma once

#include "backends/opencl/emit/emitter.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {

/// Where the Maps that are fused into a kernel's output are computed. Apart: in a function
/// `epilogue`, which gives what to store from the sum, and does all the loading. A kernel can then
/// have the loads of many outputs under way at once.
enum class Epilogue : std::uint8_t { InStore, Apart };

/// Each function is called NAME(name), and takes TENSORS and then an index for each of its `axes`.
class FunctionWriter {
 public:
  using Axes = std::initializer_list<int>;

  /// `names` are those of the primitive's variables, and `type` is that of its accumulator.
  FunctionWriter(Draft& draft, std::span<const std::string_view> names, DataType type)
      : draft_(draft), names_(names), type_(type) {}

  std::string vector_type(int64_t width) const;

  /// Gives a vector of `value`, whose loads are addressed. In a kernel that multiplies halves,
  /// NAME_halves gives the same as halves.
  void write_loader(std::string_view name, Axes axes, VectorAxis axis, const Expr& value);
  /// Gives 8 halves or 16 bytes along the axis, as a uint4. `value` is not addressed yet, here and
  /// below. If they lie in memory just so, it returns true, and also writes NAME_address, and
  /// NAME_exists, which is false where they are zeros instead.
  bool write_narrow_loader(std::string_view name, Axes axes, VectorAxis axis, const Expr& value);
  /// Takes a vector `sum` too, and gives `value` with that as its accumulator.
  void write_function_of_sum(std::string_view name, Axes axes, VectorAxis axis, const Expr& value);
  /// store_output, which takes a `sum` likewise, and stores the primitive's value. Defines VECTOR,
  /// its type, and VECTORS, their count.
  void write_store(Axes axes, VectorAxis axis, const Primitive& primitive,
                   Epilogue epilogue = Epilogue::InStore);

 private:
  /// The lanes that one pass of a function's body is written for.
  struct Lanes {
    Bindings position;
    std::string before;
    std::string after;

    /// Picks them from a whole vector.
    std::string of(std::string_view vector) const { return before + std::string(vector) + after; }
  };
  using Body = std::function<void(const Lanes&)>;

  void open(Emitter& emitter, const std::string& head, Axes axes, const std::string& extra = "");
  /// `body` is written for a whole vector, and for a ragged last one; or for each lane, if `root`
  /// cannot be computed as a vector.
  void write_cases(Emitter& emitter, VectorAxis axis, const Expr& root, const Body& body);
  void watch_sum(Emitter& emitter, VectorAxis axis, const Expr& offset, const Lanes& lanes) const;
  /// `watched_at` is the output's offset, if the sum is to be watched.
  void write_vector_function(std::string_view name, Axes axes, VectorAxis axis, const Expr& value,
                             bool takes_sum, const Expr& watched_at = {});
  void write_loader_in_halves(std::string_view name, Axes axes, VectorAxis axis, const Expr& value);
  void write_address(std::string_view name, Axes axes, const std::vector<GuardedVector>& vectors);
  std::string spell(Axes axes) const;
  /// Stands for the parameter `sum`.
  Expr sum_along(VectorAxis axis) const;

  Draft& draft_;
  std::span<const std::string_view> names_;
  DataType type_;
};

}  // namespace ocellus::opencl
