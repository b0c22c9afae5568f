#pragma once

#include <ocellus/import.h>

#include "graph/model/graph_builder.h"

namespace ocellus {

/// Ends the name of the constant by which frames become grey, for a network of one channel.
constexpr const char* kLumaName = "luma";

/// The names of the tensors that lead from a frame to a network's input.
struct PreprocessedInput {
  std::string frame;  ///< f32 [N, H, W, 3].
  std::string view;   ///< From FitBox, if the network has a size.
};

/// What with_preprocessing does, for each input in turn.
std::vector<PreprocessedInput> add_preprocessing(GraphBuilder& builder,
                                                 const Preprocessing& preprocessing);

}  // namespace ocellus
