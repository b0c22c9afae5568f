#pragma once

#include "graph/model/graph_editor.h"

namespace ocellus {

/// For a graph that add_preprocessing has given a batch. A count that depends on data, such as a
/// suppression's, differs between frames, so the nodes that need one cannot run on all frames at
/// once. This moves them into a loop over the frames. The outputs must have fixed shapes with a
/// first axis of 1 for each frame.
void count_frames_in_turn(GraphEditor& builder);

}  // namespace ocellus
