// The outermost axis of tensors that have a live count, or that stand for several samples.
//
// An operator knows of neither. Given a list with a live count, it is lowered for the list's
// capacity, and the count passes to its results if it turns out to treat each row by itself. Inside
// a Model that is run on each sample, it is lowered for one, and the samples' axis is then added.
#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// Gives their counts to the tensors that primitives `first` and later write. False if one of them
/// mixes rows, and would so read some that are not live.
bool follow_counts(Program& program, size_t first);

/// Makes those of primitives `first` and later that read a tensor of several samples run for each.
void add_sample_axes(Program& program, size_t first);

}  // namespace ocellus
