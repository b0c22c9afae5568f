// Runs a network on many crops of a frame, in the memory that a few of them take.
#pragma once

#include "graph/model/graph_editor.h"

namespace ocellus {

/// Takes out the nodes that depend on any of `names`. The nodes must be in topological order.
std::vector<Node> take_dependents(Graph& graph, const Names& names);

/// Adds a stand-in for the numbers of one group's rows, an i64 vector, and gives its name.
std::string add_group_rows(GraphEditor& builder);

/// Moves the nodes that depend on `rows`, from add_group_rows, into a loop over groups of about
/// equal size. `count` is i64 [1], the number of all rows, and `crop` is a crop's height and width.
/// The graph's outputs must have a first axis of a group's rows, and then have all the rows.
void run_in_groups(GraphEditor& builder, const std::string& rows, const std::string& count,
                   const Shape& crop);

}  // namespace ocellus
