#include "graph/lower/arguments.h"

#include "graph/base/fail.h"

namespace ocellus {

bool is_open(const TensorInfo& input, size_t axis) {
  return !input.shape || !(*input.shape)[axis].size;
}

bool holds_sizes(const Tensor& revealed) {
  return is_integer(revealed.type()) && revealed.size() <= kMaxRank;
}

std::vector<Sizes::Argument> arguments_of(const Graph& graph, const SegmentKey& key) {
  std::vector<Sizes::Argument> arguments;
  if (key.fixes_sizes) return arguments;
  for (size_t i = 0; i < key.shapes.size(); ++i) {
    for (size_t axis = 0; axis < key.shapes[i].size(); ++axis) {
      if (is_open(graph.inputs[i], axis))
        arguments.push_back(
            {fmt::format("{}.shape[{}]", graph.inputs[i].name, axis), key.shapes[i][axis]});
    }
  }
  for (size_t segment = 0; segment < key.revealed.size(); ++segment) {
    if (!holds_sizes(key.revealed[segment])) continue;
    size_t position = 0;
    for (const int64_t value : to_integers(key.revealed[segment]))
      arguments.push_back({fmt::format("segment{}.result[{}]", segment, position++), value});
  }
  return arguments;
}

std::vector<int64_t> argument_values(const Graph& graph, const SegmentKey& key) {
  std::vector<int64_t> values;
  for (const Sizes::Argument& argument : arguments_of(graph, key))
    values.push_back(argument.present);
  return values;
}

Hash hash_but_arguments(const Graph& graph, const SegmentKey& key) {
  HashBuilder hash;
  hash.add(key.fixes_sizes);
  for (const Hash cut : key.cuts) hash.add(cut);
  for (size_t i = 0; i < key.shapes.size(); ++i) {
    Shape shape = key.shapes[i];
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = is_open(graph.inputs[i], axis) ? -1 : shape[axis];
    hash.add(shape);
  }
  for (const Tensor& data : key.revealed)
    hash.add(data.type(), data.shape(), holds_sizes(data) ? Hash() : hash_bytes(data.bytes()));
  return hash.finish();
}

}  // namespace ocellus
