#pragma once

#include "schemas/onnx.pb.h"

namespace ocellus {

/// Replaces each call of one of the model's local functions by that function's nodes.
void inline_functions(onnx::Model& model);

}  // namespace ocellus
