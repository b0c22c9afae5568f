// What translating one TFLite operator into the graph's own works with.
//
// A rule that computes takes real values: a quantised tensor is dequantised where it is read, and
// quantised where it is written. A rule that only moves elements takes them as they are stored,
// since LiteRT's kernels for those do not look at scales.
#pragma once

#include <set>

#include "graph/base/fail.h"
#include "graph/import/tflite/file.h"
#include "graph/model/graph_editor.h"

namespace ocellus::tflite {

class Translator;

/// TFLite's fused activations.
enum Activation : std::uint8_t { kNone, kRelu, kReluOne, kReluSix, kTanh };

/// Builds the nodes of one operator. An input that its rule neither reads nor skips is refused.
class Translation : public GraphEditor {
 public:
  /// `label` names its nodes, and starts the names of their outputs.
  Translation(Translator& translator, Tensors& tensors, const Operator& source,
              const std::string& label);

  Translator& translator() const { return translator_; }
  Tensors& tensors() const { return tensors_; }
  const Operator& source() const { return source_; }
  /// Throws if the rule has left an input or an output out.
  void check_all_is_used() const;

  template <class Table>
  bool has_options() const {
    return source_.options_type() == OptionsTraits<Table>::enum_value &&
           source_.options() != nullptr;
  }
  /// If the operator lacks them, every field has its default.
  template <class Table>
  const Table& options() const {
    return *static_cast<const Table*>(has_options<Table>() ? source_.options() : empty_table());
  }
  Bytes custom_options() const;
  Shape intermediates() const { return to_list(source_.intermediates()); }

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return outputs_.size(); }
  bool has_input(size_t position) const {
    return position < inputs_.size() && inputs_[position] >= 0;
  }
  /// Their numbers in the subgraph.
  int64_t input_tensor(size_t position) const;
  int64_t output_tensor(size_t position) const;
  TensorInfo input_info(size_t position) const { return tensors_.info(input_tensor(position)); }
  TensorInfo output_info(size_t position = 0) const {
    return tensors_.info(output_tensor(position));
  }
  /// As the file declares it.
  Shape input_shape(size_t position, std::optional<size_t> rank = {}) const;

  // Each of these is empty if the input is left out.
  std::string input(size_t position);
  std::string stored_input(size_t position);
  /// Its real values if it had the output's scale, for a kernel that takes that for granted.
  std::string input_at_output_scale(size_t position);
  /// Without a zero point, and signed even where an old file says u8. So LiteRT takes the weights
  /// of a layer that computes in float.
  std::string symmetric_weights(size_t position);
  /// What multiplies the input `operand`.
  std::string weights(size_t position, size_t operand);
  /// What is added to the product of those two inputs. Its own scale does not count.
  std::string bias(size_t position, size_t operand, size_t weights);

  Names inputs();
  Names stored_inputs();
  /// Nothing unless the input is a constant.
  std::optional<Shape> constant_integers(size_t position);
  /// For an input that has no bearing on the result.
  void skip(size_t position) { used_.insert(position); }

  /// Like add_many, with the input at `position` as the node's `axis` or `perm`.
  Names add_with_axes(size_t outputs, const std::string& op, Names operands, size_t position,
                      Attributes attributes = {});
  /// A scalar of the type of tensor `like`.
  std::string number(double value, const std::string& like);
  std::string to_nchw(const std::string& x) { return transpose(x, {0, 3, 1, 2}); }
  std::string to_nhwc(const std::string& x) { return transpose(x, {0, 2, 3, 1}); }
  std::string clip(const std::string& x, double low, double high);
  /// Applies a fused activation.
  std::string activate(const std::string& x, int code);
  /// Between real values and those that `tensor` stores. They are the same unless it has a scale,
  /// and at most 16 bits.
  std::string dequantise(const std::string& x, int64_t tensor);
  std::string quantise(const std::string& x, int64_t tensor);
  /// By the scale and zero point of `info`, whatever its type.
  std::string dequantise(const std::string& x, const TensorInfo& info, int64_t axis);

  void set_output(const std::string& value, size_t position = 0);
  void set_stored_output(const std::string& value, size_t position = 0);
  void set_outputs(const Names& values);
  void set_stored_outputs(const Names& values);
  /// Has the output stand for a value that has its name already.
  void bind_output(const std::string& value, size_t position);

 private:
  static const void* empty_table();
  int64_t scaled_axis(int64_t tensor) const;
  std::string convert(const char* op, const std::string& x, const TensorInfo& info, int64_t axis);

  Translator& translator_;
  Tensors& tensors_;
  const Operator& source_;
  Shape inputs_;
  Shape outputs_;
  std::set<size_t> used_;
  std::set<size_t> written_;
};

using Rule = std::function<void(Translation&)>;
/// By the operator's name in TFLite.
using Rules = std::map<std::string, Rule, std::less<>>;

// One for each file of rules.
void add_control_rules(Rules& rules);
void add_detection_rules(Rules& rules);
void add_layer_rules(Rules& rules);
void add_math_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
// These change rules that the others have added.
void add_coarse_rules(Rules& rules);
void add_list_rules(Rules& rules);
void add_complex_rules(Rules& rules);

}  // namespace ocellus::tflite
