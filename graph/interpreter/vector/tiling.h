// How a box is cut into tiles: some rows of one axis, by some columns of another. Every operation
// runs along all the lanes of a tile, which spreads the cost of interpreting it.
#pragma once

#include "graph/interpreter/vector/environment.h"

namespace ocellus {

/// The most lanes of a tile. The strips that are live together then fit the first cache.
constexpr int64_t kTileLanes = 1024;
/// A variable that no expression has. Its extent is 1.
constexpr int kNoAxis = kMaxAxes + 1;

struct Tiling {
  int row = kNoAxis;
  int column = kNoAxis;
  /// The columns of a tile, if there are rows to fill it. Without an axis for them, it is the room
  /// that a reduction has to run along.
  int64_t width = kTileLanes;
  std::vector<int> order;  ///< Of the axes, from the outermost.
  /// Pairs of an outer and an inner axis that may be walked as one, if the strides in a run allow.
  std::vector<std::pair<int, int>> merges;
  double nanoseconds_for_point = 0;
  Variables independent_axes = ~Variables{0};  ///< As an Evaluator's.

  /// The rows and the columns of a full tile, in a box that has so many.
  std::pair<int64_t, int64_t> tile_in(int64_t rows, int64_t columns) const;
};

/// What a Mapping loads, computes and stores.
class MappingSurvey {
 public:
  MappingSurvey(const Environment& environment, const Mapping& mapping);

  /// A tile's strides are those of a usual call.
  const Address& address_of(const Expr& load) const { return loads_.at(load); }
  const Address& store() const { return store_; }

  /// Whether a reduction that does not depend on the columns should make its own variable the
  /// columns. If not, it leaves them to a reduction within it.
  bool runs_along(const Expr& reduction) const;
  /// Whether its terms, or both their factors, are runs in memory that need no conversion.
  bool folds_in_place(const Expr& reduction) const;
  /// The cheapest by a model of the time.
  Tiling choose_tiling() const;

 private:
  using Counts = std::array<int64_t, kVariableCount>;
  /// The operations that depend on the same variables, or one load or store, or one value that an
  /// operation with more variables reads.
  struct Work {
    Variables free = 0;
    double operations = 0;
    const Address* address = nullptr;
    Variables reader = 0;  ///< The variables of that operation.
  };

  void visit(const Expr& node);
  void add_access(Variables free, const Address& address);
  Address tile_address(Variables free) const;
  std::vector<std::pair<int, int>> merge_axes(const std::vector<int>& axes, Counts& counts) const;
  double estimate(const Tiling& tiling, const Counts& counts) const;

  const Environment& environment_;
  const Mapping& mapping_;
  Counts counts_{};
  Tile tile_;
  Address store_;
  std::unordered_map<Expr, Address, Expr::Hasher> loads_;
  std::unordered_set<Expr, Expr::Hasher> seen_;
  std::unordered_set<Expr, Expr::Hasher> spread_;
  std::vector<Work> work_;
  std::vector<Expr> reductions_;  ///< The inner before the outer.
  Variables computed_with_ = 0;   ///< Those that do more than step through memory.
  Variables contiguous_ = 0;      ///< Those along which some load has neighbouring elements.
};

}  // namespace ocellus
