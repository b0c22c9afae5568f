// What an operator asks of its inputs' values. Its own loads are clamped and its divisions are
// safe, whatever those are; a check is a step of its own, which makes the run an Error.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

struct Check {
  Value values;
  /// Element i, in row-major order, must lie in entry i modulo their count. With no entries, any
  /// value but 0 passes.
  std::vector<Bounds> allowed;
  std::string cause;
  std::optional<int64_t> exempt;  ///< A value that passes in any case.
};

/// `what` starts the message: "a length".
void check_within(const Lowering& op, const Value& values, const Bounds& allowed,
                  std::string_view what, std::optional<int64_t> exempt = {});

/// Positions as position_in takes them. With several `extents`, the last axis has one for each.
void check_indices(const Lowering& op, const Value& indices, const Extents& extents,
                   bool counts_from_end = true);

/// Of GatherElements and ScatterElements, whose indices' other axes must lie within the data's too.
void check_element_indices(const Lowering& op, const Value& indices, const Value& data, int axis);

void check_divisor(const Lowering& op, const Value& divisor);

}  // namespace ocellus
