#include "graph/lower/region_key.h"

#include "graph/base/fail.h"

namespace ocellus {
namespace {

bool has_sizes(const RegionInput& input) {
  return input.elements && holds_sizes(input.stored, element_count(input.shape));
}

}  // namespace

bool RegionInput::operator==(const RegionInput& other) const {
  return type == other.type && stored == other.stored && shape == other.shape &&
         sample_depth == other.sample_depth && elements.has_value() == other.elements.has_value() &&
         (!elements || identical(*elements, *other.elements));
}

RegionInput model_input(const TensorInfo& declared, const Shape& shape) {
  RegionInput input{.type = declared.type, .stored = declared.type, .shape = shape};
  for (size_t axis = 0; axis < shape.size() && axis < kMaxRank; ++axis)
    input.open_axes[axis] = !declared.shape || !(*declared.shape)[axis].size;
  input.open_elements.set();
  return input;
}

RegionKey first_key(const Graph& graph, const Region& first, const std::vector<Shape>& shapes) {
  RegionKey key{&first};
  // The model's inputs have the first names.
  for (const Read& read : first.inputs)
    key.inputs.push_back(model_input(graph.inputs[read.name], shapes[read.name]));
  return key;
}

bool holds_sizes(DataType type, int64_t count) {
  return is_integer(type) && count <= static_cast<int64_t>(kMaxRank);
}

Arguments arguments_of(const SplitModel& model, const RegionKey& key) {
  using Kind = Sizes::Argument::Kind;
  Arguments arguments;
  for (size_t i = 0; i < key.inputs.size(); ++i) {
    const RegionInput& input = key.inputs[i];
    const Name name = key.region->inputs[i].name;
    const std::string_view label = model.tensors[name].label;
    const Kind kind = name < std::ssize(model.main.parameters) ? Kind::InputExtent : Kind::Extent;
    for (size_t axis = 0; axis < input.shape.size(); ++axis)
      arguments.push_back({fmt::format("{}.shape[{}]", label, axis), input.shape[axis], kind,
                           input.open_axes[axis]});
    if (!has_sizes(input)) continue;
    const std::vector<int64_t> numbers = to_integers(*input.elements);
    for (size_t k = 0; k < numbers.size(); ++k)
      arguments.push_back(
          {fmt::format("{}[{}]", label, k), numbers[k], Kind::Number, input.open_elements[k]});
  }
  return arguments;
}

std::vector<int64_t> values_of(const Arguments& arguments) {
  std::vector<int64_t> values;
  for (const Sizes::Argument& argument : arguments) values.push_back(argument.present);
  return values;
}

Hash hash_but_arguments(const RegionKey& key) {
  HashBuilder hash;
  hash.add(key.region->body->number, key.region->first, key.region->skips_loop);
  for (const RegionInput& input : key.inputs) {
    hash.add(input.type, input.stored, input.shape.size(), input.sample_depth.value_or(-1));
    hash.add(input.elements ? element_count(input.shape) : -1);
    if (input.elements && !has_sizes(input)) hash.add(hash_bytes(input.elements->bytes()));
  }
  return hash.finish();
}

}  // namespace ocellus
