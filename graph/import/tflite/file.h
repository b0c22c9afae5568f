#pragma once

#include "graph/base/files.h"
#include "graph/model/graph.h"
#include "schemas/tflite_generated.h"

namespace ocellus::tflite {

template <class T>
Shape to_list(const flatbuffers::Vector<T>* stored) {
  return stored == nullptr ? Shape() : Shape(stored->begin(), stored->end());
}

/// The tensors of a verified file's first subgraph.
class File {
 public:
  explicit File(const MappedFile& contents);

  const Model& model() const { return *model_; }
  const Subgraph& subgraph() const { return *model_->subgraphs()->Get(0); }

  /// Throws if there is no such tensor.
  const Tensor& stored(int64_t tensor) const;
  /// With a name that no other tensor has.
  TensorInfo info(int64_t tensor) const;
  /// The elements of a constant; a sparse one is filled in.
  std::optional<ocellus::Tensor> data(int64_t tensor) const;

 private:
  Bytes bytes_of_buffer(size_t buffer) const;

  MappedFile contents_;
  const Model* model_;
  std::vector<std::string> names_;
};

/// A dense tensor from the nonzero `values` of a sparse one.
ocellus::Tensor densify(const Sparsity& sparsity, DataType type, const Shape& shape, Bytes values);

}  // namespace ocellus::tflite
