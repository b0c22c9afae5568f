#pragma once

#include <filesystem>
#include <map>

#include "graph/base/files.h"
#include "graph/base/tensors.h"
#include "schemas/onnx.pb.h"

namespace ocellus {

/// The files beside a model that hold its tensors. Each is mapped once.
class ExternalData {
 public:
  /// With no path, every file is refused.
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  const MappedFile& file(const std::filesystem::path& location);

 private:
  std::filesystem::path model_;
  std::map<std::filesystem::path, MappedFile> files_;
};

/// In TensorProto.DataType.
constexpr int kOnnxBfloat = 16;

/// The type that holds elements of ONNX's type `code`: for bfloat16, f32.
DataType held_type(int code);

/// Takes the tensor's data out of `stored`.
Tensor take_onnx_tensor(onnx::Tensor& stored, ExternalData& external);
/// Likewise, widened to bytes, if it has elements of 4 bits.
std::optional<Tensor> take_nibbles(onnx::Tensor& stored, ExternalData& external);
/// Likewise, filled in with zeros.
Tensor take_sparse_tensor(onnx::SparseTensor& stored, ExternalData& external);

}  // namespace ocellus
