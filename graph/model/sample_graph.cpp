#include "graph/model/sample_graph.h"

#include <cmath>
#include <random>

namespace ocellus {

Tensor random_tensor(const Shape& shape, unsigned seed, DataType type) {
  std::mt19937 random(seed);
  std::vector<double> values(element_count(shape));
  const unsigned range = type == DataType::Bool ? 2 : 100;
  for (double& value : values) {
    value = is_float(type) ? static_cast<double>(random()) * 0x1p-31 - 1
                           : static_cast<double>(random() % range);
  }
  return make_tensor(type, shape, values);
}

std::string SampleGraph::input(const Tensor& tensor) {
  inputs.push_back(tensor);
  return add_input({"", tensor.type(), to_dimensions(tensor.shape())});
}

std::vector<Shape> SampleGraph::shapes() const {
  std::vector<Shape> list;
  for (const Tensor& tensor : inputs) list.push_back(tensor.shape());
  return list;
}

std::string add_weights(SampleGraph& sample, const Shape& shape, int64_t terms) {
  std::vector<double> values = to_doubles(random_tensor(shape, sample.graph.constants.size()));
  for (double& x : values) x *= std::sqrt(3 / static_cast<double>(terms));
  return sample.constant(make_tensor(DataType::F32, shape, values));
}

std::string add_convolution(SampleGraph& sample, const std::string& x, const Convolution& layer) {
  const int64_t depth = layer.depth / layer.groups;
  const std::string weights = add_weights(sample, {layer.channels, depth, layer.taps, layer.taps},
                                          depth * layer.taps * layer.taps);
  return sample.add("Conv", {x, weights, add_weights(sample, {layer.channels}, 30)},
                    {{"pads", Shape(4, layer.taps / 2 * layer.dilation)},
                     {"strides", Shape(2, layer.stride)},
                     {"dilations", Shape(2, layer.dilation)},
                     {"group", layer.groups}});
}

}  // namespace ocellus
