#pragma once

#include <filesystem>

#include "graph/base/tensors.h"
#include "schemas/onnx.pb.h"

namespace ocellus {

/// Takes the tensor's data out of `stored`. External data must lie beside the file `model`.
Tensor take_onnx_tensor(onnx::Tensor& stored, const std::filesystem::path& model);
/// Likewise, widened to bytes, if it has elements of 4 bits.
std::optional<Tensor> take_nibbles(onnx::Tensor& stored, const std::filesystem::path& model);
/// Likewise, filled in with zeros.
Tensor take_sparse_tensor(onnx::SparseTensor& stored, const std::filesystem::path& model);

}  // namespace ocellus
