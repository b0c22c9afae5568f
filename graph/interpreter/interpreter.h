// The interpreter of primitives. Its drivers are written once, around two parts that can be
// replaced: the evaluator of expressions, and the matrix product. The plain ones are what
// everything is checked against, and vector/ has the fast ones.
#pragma once

#include <array>
#include <functional>

#include "graph/base/team.h"
#include "graph/primitives/program.h"

namespace ocellus {

constexpr int kMaxAxes = 16;

/// Some neighbouring values of one variable.
struct AxisRange {
  int64_t first = 0;
  int64_t count = 1;
};
/// Points of the variables 0, 1 and so on.
using Box = std::array<AxisRange, kMaxAxes>;

/// A driver's own memory, with an element for each point of a box.
struct Tile {
  void* data = nullptr;                     ///< The element of the box's first point.
  std::array<int64_t, kMaxAxes> strides{};  ///< In elements.
};
Tile tile_along(int axis, void* data);

/// Stands for the tile in a load, and as a Mapping's output.
constexpr TensorId kTile = -1;
/// The element of the tile that is read, which varies along these variables.
inline Expr from_tile(DataType type, Indices variables) {
  return load(kTile, type, std::move(variables));
}

/// A value at each point of some extents, and where it is stored.
struct Mapping {
  Extents extents;
  Expr value;
  TensorId output = kTile;  ///< A tile holds the value's own type, and an index as an i32.
  Indices store;
  // Of a usual call, for the evaluator to suit. Unset: all points, and tiles that are row-major.
  std::optional<Box> usual_box;
  std::optional<Tile> usual_tile;
};

class Evaluator {
 public:
  virtual ~Evaluator() = default;

  /// The members of the interpreter's team may call this at the same time. No count is 0.
  virtual void evaluate(int member, const Box& box, const Tile& to = {},
                        const Tile& from = {}) const = 0;
  /// Roughly. It decides how work is shared.
  virtual double nanoseconds_for_point() const { return 0; }
  /// The axes in the order in which a box is best divided among threads.
  virtual std::span<const int> axes_to_divide() const { return {}; }
  /// Each part of any other axis would compute the same reductions.
  virtual Variables independent_axes() const { return ~Variables{0}; }
};

/// A primitive that is ready to run, as often as wanted.
using Step = std::function<void()>;
/// The value that an extent has in the run under way.
using RunExtent = const int64_t*;

/// Runs the primitives of one program. It outlives what it prepares.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  virtual std::shared_ptr<const Evaluator> prepare(const Mapping& mapping) = 0;
  /// For a Contraction or an Attention.
  virtual Step prepare_product(const Primitive& primitive) = 0;

  virtual RunExtent extent(const Extent& extent) = 0;
  // While a primitive is prepared.
  virtual DataType type_of(TensorId tensor) const = 0;
  virtual Extents shape_of(TensorId tensor) const = 0;
  // While one runs. A Special's tensors are row-major.
  virtual const std::byte* elements(TensorId tensor) const = 0;
  virtual std::byte* output(TensorId tensor) const = 0;
  virtual Team& team() = 0;
};

/// The points of a primitive that the run under way needs.
class Domain {
 public:
  Domain(Interpreter& interpreter, const Extents& extents,
         const std::optional<LiveRows>& live = {});

  /// Nothing if there are none.
  std::optional<Box> box() const;

 private:
  const Interpreter& interpreter_;
  std::vector<RunExtent> extents_;
  std::optional<TensorId> count_;  ///< Of the live rows.
  int live_axis_ = 0;
  RunExtent points_in_row_ = nullptr;
};

/// Evaluates a box into a tensor, with the whole team.
void evaluate_in_parallel(Team& team, const Evaluator& evaluator, const Box& box);

// The drivers, which both interpreters share.
Step prepare_primitive(Interpreter& interpreter, const Primitive& primitive);
Step prepare_pyramid_level(Interpreter& interpreter, const PyramidLevel& level, TensorId output);
Step prepare_recurrence(Interpreter& interpreter, const Recurrence& recurrence, TensorId state);
Step prepare_selection(Interpreter& interpreter, const Selection& selection, TensorId output);
Step prepare_sort(Interpreter& interpreter, const Sort& sort, TensorId output);

}  // namespace ocellus
