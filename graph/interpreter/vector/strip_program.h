// A Mapping as instructions on strips. It is plain data, and any thread may run it.
#pragma once

#include "graph/interpreter/vector/tiling.h"

namespace ocellus {

/// Along which sides of the tile a strip varies. It has a lane for each point of those.
enum Form : std::uint8_t { kUniform = 0, kByRow = 1, kByColumn = 2, kFull = 3 };

/// Beside variables, these say when an instruction must run again.
constexpr Variables kNewBox = bit(kNoAxis + 1);
constexpr Variables kNewTileShape = bit(kNoAxis + 2);

/// The number of a strip.
using Slot = int;
constexpr Slot kNoSlot = -1;

struct Instruction {
  enum class Kind : std::uint8_t {
    Lanes,    ///< `kernel`.
    Scalars,  ///< `node`, on wide lanes, as the plain interpreter computes it.
    Widen,    ///< 32-bit lanes of `type` become Scalars.
    Narrow,
    Count,   ///< The values of variable `number`.
    Spread,  ///< From `source` to more sides of the tile. With `number` 1 the result is dense.
    Load,    ///< Through access `number`.
    Store,
    Reduce,  ///< Runs loop `number`.
  };

  Kind kind = Kind::Lanes;
  Form form = kUniform;
  Form source = kUniform;
  bool is_wide = false;
  DataType type = DataType::F32;
  Variables triggers = kNewBox;
  Slot result = kNoSlot;
  std::array<Slot, 3> operands = {kNoSlot, kNoSlot, kNoSlot};
  int number = 0;
  int64_t buffer = 0;  ///< The offset of the result's memory.
  LaneKernel kernel = nullptr;
  const ExprNode* node = nullptr;
};

/// A load or a store.
struct Access {
  struct Term {
    int variable = 0;
    RunExtent stride = nullptr;  ///< Null for a tile.
  };

  std::byte* const* data = nullptr;  ///< Null for a tile.
  RunExtent end = nullptr;           ///< As in a Pattern, if it is of use.
  bool fills_lanes = false;          ///< Whether an element is as wide as a lane.
  Mover mover;
  std::vector<Term> terms;
  size_t first_stride = 0;  ///< Among those of all accesses.
  /// What else is added to the position, by its Form.
  std::array<Slot, 4> offsets = {kNoSlot, kNoSlot, kNoSlot, kNoSlot};
};

/// The instructions for a tile, or for one step of a reduction.
struct StripLoop {
  std::vector<Instruction> instructions;
  int column = kNoAxis;  ///< The variable of the columns. A reduction's own, if it runs along them.

  // Of a reduction.
  int variable = kNoAxis;
  Op fold = Op::Add;
  Strip identity;
  Slot count = kNoSlot;
  Form count_form = kUniform;
  Slot term = kNoSlot;
  Slot factor = kNoSlot;  ///< If there is one, the terms are products.
  Form factor_form = kUniform;
  RowFolder fold_rows = nullptr;
  /// Its instructions load the term, and any factor. They are not run: rows are folded in memory.
  bool folds_in_place = false;
  /// If set, the instruction at `term_load` loads the term, and any after it spread the factor.
  /// Where the terms are runs in memory, this folds them there in place of those instructions.
  RunFolder fold_runs = nullptr;
  size_t term_load = 0;
  Slot bare_factor = kNoSlot;  ///< Before it is spread.
  Form bare_factor_form = kUniform;
  int64_t parts_buffer = 0;   ///< For the folded rows.
  int64_t totals_buffer = 0;  ///< For a long sum, in doubles.

  bool runs_along() const { return column == variable; }
};

struct StripProgram {
  Tiling tiling;
  std::vector<StripLoop> loops;  ///< The first is the tile's.
  std::vector<Access> accesses;  ///< The first is the store.
  std::vector<Strip> strips;     ///< With the literals and sizes in place.
  std::vector<Expr> nodes;       ///< That the instructions point to.
  size_t stride_count = 0;
  int64_t buffer_bytes = 0;
};

StripProgram compile_mapping(Environment& environment, const Simd& simd, Mapping mapping);

}  // namespace ocellus
