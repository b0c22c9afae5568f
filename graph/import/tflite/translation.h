// What translating one TFLite operator into the graph's own works with.
//
// A quantised tensor is dequantised where it is read, and quantised where it is written, so a rule
// deals with real numbers alone.
#pragma once

#include "graph/base/fail.h"
#include "graph/import/tflite/file.h"

namespace ocellus::tflite {

using Attributes = decltype(Node::attributes);
using Names = std::vector<std::string>;

class Translation {
 public:
  Translation(const File& file, const Operator& source, Graph& graph);

  /// Throws if the operator lacks them.
  template <class Table>
  const Table& options() const {
    const Table* table = find_options<Table>();
    if (table == nullptr) fail(ErrorCode::InvalidModel, "its options are missing");
    return *table;
  }
  template <class Table>
  const Table* find_options() const {
    return source_.options_type() == OptionsTraits<Table>::enum_value
               ? static_cast<const Table*>(source_.options())
               : nullptr;
  }
  Bytes custom_options() const;

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  bool has_input(size_t position) const {
    return position < inputs_.size() && inputs_[position] >= 0;
  }
  /// Its real values; empty if it is left out.
  std::string input(size_t position);
  Names inputs();
  /// As stored, even if quantised.
  std::string stored_input(size_t position) const;
  /// As the file declares them.
  Shape input_shape(size_t position, std::optional<size_t> rank = {}) const;
  TensorInfo output_info(size_t position = 0) const;
  /// Throws unless the input is a constant.
  Shape constant_integers(size_t position) const;
  bool is_constant(size_t position) const;

  std::string add(const std::string& op, const Names& operands, const Attributes& attributes = {});
  Names add_many(size_t outputs, const std::string& op, const Names& operands,
                 const Attributes& attributes = {});
  std::string constant(const ocellus::Tensor& tensor);
  std::string integers(const Shape& values);
  /// A scalar of the type of tensor `like`.
  std::string number(double value, const std::string& like);
  std::string cast(const std::string& x, DataType type);
  std::string transpose(const std::string& x, const Shape& order);
  std::string to_nchw(const std::string& x) { return transpose(x, {0, 3, 1, 2}); }
  std::string to_nhwc(const std::string& x) { return transpose(x, {0, 2, 3, 1}); }
  /// `code` is one of TFLite's fused activations.
  std::string activate(const std::string& x, int code);

  void set_output(const std::string& value, size_t position = 0);
  void set_outputs(const Names& values);

 private:
  int64_t input_tensor(size_t position) const;
  Node quantisation(const char* op, const std::string& x, int64_t tensor);
  std::string fresh_name(std::string_view what);

  const File& file_;
  const Operator& source_;
  Graph& graph_;
  Shape inputs_;
  Shape outputs_;
  std::string label_;
  int names_ = 0;
};

using Rule = std::function<void(Translation&)>;
/// By the operator's name in TFLite.
using Rules = std::map<std::string, Rule, std::less<>>;

void add_layer_rules(Rules& rules);
void add_tensor_rules(Rules& rules);

}  // namespace ocellus::tflite
