// The passes of split_model, in their order.
#pragma once

#include "graph/regions/body.h"

namespace ocellus {

/// Makes a statement of each node. Every tensor gets one name, and every Loop and Scan one form.
SplitModel flatten_graph(const Graph& graph);

/// Finds each tensor's Source.
void find_sources(SplitModel& model);

/// Common subexpressions. Exporters repeat a NonZero for each use of a mask, and its results would
/// otherwise have sizes that are not known to be equal.
void merge_repeats(SplitModel& model);

/// Has each loop and branch that reads a frame convert it itself. It then converts only the pixels
/// that it samples, where the region before it would store all of them as floats.
void repeat_conversions(SplitModel& model);

/// Finds the tensors that the host needs.
void find_host_uses(SplitModel& model);

/// Takes out the recipes, and orders the other statements so that there are as few breaks as can
/// be.
void place_breaks(SplitModel& model);

/// What it takes to have `read`: itself, or the shapes that its recipe needs.
void add_read(const SplitModel& model, const Read& read, std::map<Name, bool>& only_shapes);
std::vector<Read> list_reads(const std::map<Name, bool>& only_shapes);

}  // namespace ocellus
