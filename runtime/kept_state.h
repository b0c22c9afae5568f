// The state that a model keeps between runs, as further inputs and outputs.
#pragma once

#include <ocellus/model.h>

namespace ocellus {

struct StatefulModel {
  /// After its own inputs it has one for each state, and likewise after its outputs.
  Model model;
  std::vector<Tensor> initial;
};

/// A model without state comes back as it is.
StatefulModel expose_state(const Model& model);

}  // namespace ocellus
