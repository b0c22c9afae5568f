// What a lowered region takes and gives, as plain data. It is stored with the region's plan.
#pragma once

#include "graph/primitives/formulas.h"
#include "graph/primitives/status.h"
#include "graph/regions/body.h"

namespace ocellus {

/// A tensor that a region leaves for what follows it.
struct Export {
  enum class Way : std::uint8_t {
    Device,     ///< An output of the program.
    Host,       ///< Likewise, and it is read back.
    Formulas,   ///< The host computes its `elements`, if it has any.
    Shape,      ///< Nothing reads its elements.
    Unchanged,  ///< It is `name` as it was before the region, and the fields below are not set.
  };

  Name name = kNoName;
  Way way = Way::Unchanged;
  DataType type = DataType::F32;
  std::vector<Formula> shape;  ///< With a live count, at its capacity.
  std::vector<Formula> elements;
  std::optional<int64_t> sample_depth;
  std::optional<size_t> output;  ///< Its position among the program's outputs.
  std::optional<size_t> count;   ///< Likewise, of its live count.
};

struct Interface {
  /// The region's inputs that are the program's, in order. Any random state follows them.
  std::vector<Name> inputs;
  bool takes_random_state = false;

  /// The position in the body of the first statement that it has not lowered.
  size_t stop = 0;
  /// The tensors of the body that it defines, and that are needed from there on.
  std::vector<Export> live;
  /// The inputs of the If or the Loop at `stop`, or at the body's end its results. If there are
  /// none, a region that starts at `stop` comes next.
  std::optional<std::vector<Export>> operands;
  /// Whether those are the model's outputs. They are then the program's first.
  bool is_last = false;
  /// If more than 1, the program makes this many iterations of its loop, and what it collects has a
  /// row for each.
  int64_t iterations = 1;
  /// The i64 output that says how many of them count. Without it, all within the loop's limit do.
  std::optional<size_t> iterations_made;

  /// The program's last outputs are status words, one for each of these.
  std::vector<Status> statuses;
  /// Of the exports. They take the plan's arguments, and hold under its guards.
  Formulas formulas;
};

}  // namespace ocellus
