#pragma once

#include <filesystem>

#include "graph/base/tensors.h"
#include "schemas/onnx.pb.h"

namespace ocellus {

/// Takes the tensor's data out of `stored`. External data must lie inside `folder`.
Tensor take_onnx_tensor(onnx::Tensor& stored, const std::filesystem::path& folder);

}  // namespace ocellus
