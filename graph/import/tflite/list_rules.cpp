// TensorFlow's converter writes to a list, such as a recurrent layer's results, by a concatenation.
// Its slices have other shapes in each iteration of a loop, which the host would have to learn.
//
//   concatenate(list[:i], item, list[i + 1:])    ->    update_slice(list, item, i)
#include <algorithm>

#include "graph/import/tflite/translator.h"

namespace ocellus::tflite {
namespace {

class ListWrite {
 public:
  explicit ListWrite(Translation& op) : op_(op) {}

  /// The operands of tflite.UpdateSlice, if the CONCATENATION is such a write.
  std::optional<Names> find() const {
    const auto& options = op_.options<Concatenation>();
    if (op_.input_count() != 3 || options.axis() != 0 || options.activation() != kNone ||
        !op_.output_info().scale.empty() || !is_one_row(op_.input_info(1)))
      return std::nullopt;
    const Shape before = operands_of(op_.input_tensor(0), "SLICE", 3);
    const Shape after = operands_of(op_.input_tensor(2), "SLICE", 3);
    if (before.empty() || after.empty() || before[0] != after[0] || !is_filled(before[1], 0) ||
        !is_filled(after[2], -1))
      return std::nullopt;
    const std::optional<int64_t> end = first_entry(before[2], -1);
    const std::optional<int64_t> start = first_entry(after[1], 0);
    const Shape sum = start ? operands_of(*start, "ADD", 2) : Shape();
    if (sum.empty() || sum[0] != end || !is_filled(sum[1], 1)) return std::nullopt;
    op_.skip(0);
    op_.skip(2);
    // As starts, the sizes of -1 are clamped to 0.
    return Names{value_of(before[0]), op_.stored_input(1), value_of(before[2])};
  }

 private:
  static bool is_one_row(const TensorInfo& item) {
    return item.shape && !item.shape->empty() && item.shape->front().size == 1;
  }

  std::string value_of(int64_t tensor) const {
    return op_.translator().value_of(op_.tensors(), tensor);
  }

  /// Empty unless an operator of that name, with so many inputs, writes the tensor.
  Shape operands_of(int64_t tensor, std::string_view name, size_t count) const {
    for (const Operator* step : tables_of(op_.tensors().subgraph().operators())) {
      if (to_list(step->outputs()) != Shape{tensor}) continue;
      const Shape inputs = to_list(step->inputs());
      const bool matches = op_.translator().file().name_of(*step) == name &&
                           inputs.size() == count && std::ranges::min(inputs) >= 0;
      return matches ? inputs : Shape();
    }
    return {};
  }

  bool is_filled(int64_t tensor, double value) const {
    const std::optional<ocellus::Tensor> data = op_.tensors().data(tensor);
    return data && std::ranges::all_of(to_doubles(*data), [&](double x) { return x == value; });
  }

  /// Of a list of numbers whose other entries are all `rest`: the scalar that is its first.
  std::optional<int64_t> first_entry(int64_t list, double rest) const {
    const Shape parts = operands_of(list, "CONCATENATION", 2);
    if (parts.empty() || !is_filled(parts[1], rest)) return std::nullopt;
    for (const char* name : {"RESHAPE", "EXPAND_DIMS"}) {
      const Shape scalar = operands_of(parts[0], name, 2);
      if (!scalar.empty() && to_list(op_.tensors().stored(scalar[0]).shape()).empty())
        return scalar[0];
    }
    return std::nullopt;
  }

  Translation& op_;
};

}  // namespace

void add_list_rules(Rules& rules) {
  Rule& concatenate = rules.at("CONCATENATION");
  concatenate = [plain = concatenate](Translation& op) {
    const std::optional<Names> operands = ListWrite(op).find();
    operands ? op.set_stored_output(op.add("tflite.UpdateSlice", *operands, {{"is_list", 1}}))
             : plain(op);
  };
}

}  // namespace ocellus::tflite
