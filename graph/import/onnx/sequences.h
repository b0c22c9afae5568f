#pragma once

#include "schemas/onnx.pb.h"

namespace ocellus {

/// Has each SequenceAt of a SplitToSequence, as PyTorch writes `unbind`, take its part straight
/// from the tensor. A sequence that anything else reads stays, and is refused.
void remove_split_sequences(onnx::Model& model);

}  // namespace ocellus
