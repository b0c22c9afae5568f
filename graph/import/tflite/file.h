#pragma once

#include "graph/base/files.h"
#include "graph/model/graph.h"
#include "schemas/tflite_generated.h"

namespace ocellus::tflite {

template <class T>
Shape to_list(const flatbuffers::Vector<T>* stored) {
  return stored == nullptr ? Shape() : Shape(stored->begin(), stored->end());
}

template <class Table>
std::vector<const Table*> tables_of(const flatbuffers::Vector<flatbuffers::Offset<Table>>* stored) {
  if (stored == nullptr) return {};
  return {stored->begin(), stored->end()};
}

/// Throws, naming the type, if Ocellus does not have it.
DataType from_tflite_type(int code);

/// A verified file.
class File {
 public:
  explicit File(const MappedFile& contents);

  const Model& model() const { return *model_; }
  Bytes contents() const { return contents_.bytes; }
  /// Throws if there is no such subgraph.
  const Subgraph& subgraph(int64_t number) const;
  Bytes buffer(size_t number) const;
  std::string name_of(const Operator& source) const;
  Bytes custom_options(const Operator& source) const;

 private:
  /// Large data lies behind the FlatBuffer, and then has an offset above 1.
  Bytes inline_or_behind(const flatbuffers::Vector<std::uint8_t>* data, size_t offset,
                         size_t size) const;

  MappedFile contents_;
  const Model* model_;
};

/// The tensors of one subgraph.
class Tensors {
 public:
  /// Their names start with `prefix`.
  Tensors(const File& file, int64_t subgraph, const std::string& prefix);

  const Subgraph& subgraph() const { return subgraph_; }
  int64_t size() const { return std::ssize(names_); }
  /// Throws if there is no such tensor.
  const Tensor& stored(int64_t tensor) const;
  /// One that no other tensor has.
  const std::string& name(int64_t tensor) const;
  /// Makes it stand for a value of the graph from now on.
  void bind(int64_t tensor, const std::string& value);
  /// Whether it is the handle of a variable.
  bool is_handle(int64_t tensor) const;
  /// If so, info() and data() give it as f32, with a last axis for its two parts.
  bool is_complex(int64_t tensor) const;
  TensorInfo info(int64_t tensor) const;
  /// The elements of a constant; a sparse one is filled in.
  std::optional<ocellus::Tensor> data(int64_t tensor) const;

 private:
  const File& file_;
  const Subgraph& subgraph_;
  std::vector<std::string> names_;
};

/// A dense tensor from the nonzero `values` of a sparse one.
ocellus::Tensor densify(const Sparsity& sparsity, DataType type, const Shape& shape, Bytes values);

}  // namespace ocellus::tflite
