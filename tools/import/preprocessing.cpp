#include <ocellus/import.h>

#include <algorithm>
#include <cmath>

#include "graph/fail.h"
#include "runtime/model_access.h"
#include "tools/import/image_input.h"

namespace ocellus {
namespace {

/// Appends nodes to a graph, each reading the one before.
struct Chain {
  Graph& graph;
  std::string prefix;
  std::string last;

  std::string constant(const std::string& name, const Tensor& tensor) const {
    graph.constants.push_back({prefix + name, tensor});
    return prefix + name;
  }

  void add(const std::string& op, std::vector<std::string> more_inputs = {},
           decltype(Node::attributes) attributes = {}) {
    more_inputs.insert(more_inputs.begin(), last);
    last = fmt::format("{}{}_{}", prefix, op, graph.nodes.size());
    graph.nodes.push_back({op, std::move(more_inputs), {last}, std::move(attributes)});
  }
};

Tensor for_each_channel(const std::vector<float>& values, int64_t channels, std::string_view what) {
  if (values.size() != 1 && std::ssize(values) != channels) {
    fail(ErrorCode::InvalidInput, "{} has {} values, but the network has {} channel(s)", what,
         values.size(), channels);
  }
  std::vector<double> each(values.begin(), values.end());
  each.resize(channels, values[0]);
  if (std::ranges::any_of(
          each, [&](double x) { return !std::isfinite(x) || (x == 0 && what == "std"); })) {
    fail(ErrorCode::InvalidInput, "{} must be finite{}", what, what == "std" ? " and not 0" : "");
  }
  return make_tensor(DataType::F32, {channels}, each);
}

/// From a picture called `input.name` to what the network took under that name.
void convert_picture(Chain& chain, const TensorInfo& input, const ImageInput& image,
                     const Preprocessing& how) {
  if (image.height && image.width) {
    chain.add("CropResize",
              {chain.constant("box", make_tensor(DataType::F32, {1, 4}, {0, 0, 1, 1}))},
              {{"size", Shape{*image.height, *image.width}}, {"sampling", "half_pixel"}});
  } else {
    chain.add("Cast", {}, {{"to", to_onnx_type(DataType::F32)}});
  }
  if (image.channels == 1) {
    // Luma, by ITU-R BT.601.
    chain.add("Mul",
              {chain.constant("luma", make_tensor(DataType::F32, {3}, {0.299, 0.587, 0.114}))});
    chain.add("ReduceSum", {chain.constant("axis", make_tensor(DataType::I64, {1}, {3}))});
  } else if (how.order == ChannelOrder::Bgr) {
    const auto one = [&](const char* name, double value) {
      return chain.constant(name, make_tensor(DataType::I64, {1}, {value}));
    };
    chain.add("Slice", {one("start", 2), one("end", -4), one("axis", 3), one("step", -1)});
  }
  chain.add("NormalizePlanarYUV",
            {chain.constant("mean", for_each_channel(how.mean, image.channels, "mean")),
             chain.constant("std", for_each_channel(how.std, image.channels, "std"))},
            {{"layout", "nhwc"}});
  if (image.channels_first) chain.add("Transpose", {}, {{"perm", Shape{0, 3, 1, 2}}});
  if (is_float(input.type)) {
    chain.add("Cast", {}, {{"to", to_onnx_type(input.type)}});
  } else {
    const bool is_quantised = !input.scale.empty() && !input.zero_point.empty();
    chain.add("QuantizeLinear",
              {chain.constant("scale",
                              make_tensor(DataType::F32, {}, {is_quantised ? input.scale[0] : 1})),
               chain.constant(
                   "zero_point",
                   make_integer_tensor(input.type, {}, {is_quantised ? input.zero_point[0] : 0}))});
  }
}

void preprocess_input(Graph& graph, size_t position, const Preprocessing& how) {
  const TensorInfo input = graph.inputs[position];
  const std::optional<ImageInput> image = as_image(input);
  if (!image) {
    fail(ErrorCode::InvalidInput, "input '{}' is {}, which is not one image of 1 or 3 channels",
         input.name, to_string(input));
  }
  const size_t network_nodes = graph.nodes.size();
  Chain chain{graph, input.name + "/preprocessing/", input.name};
  convert_picture(chain, input, *image, how);
  for (Node& node : std::span(graph.nodes).first(network_nodes)) {
    node.rename([&](const std::string& name) { return name == input.name ? chain.last : name; });
  }
  for (TensorInfo& output : graph.outputs) {
    if (output.name == input.name) output.name = chain.last;
  }
  // Where the network leaves an extent open nothing is stretched, so the other must match.
  const bool stretches = image->height && image->width;
  graph.inputs[position] = {
      input.name, DataType::U8,
      std::vector<Dimension>{{1},
                             {stretches ? std::nullopt : image->height, "height"},
                             {stretches ? std::nullopt : image->width, "width"},
                             {3}}};
}

}  // namespace

std::optional<ImageInput> as_image(const TensorInfo& input) {
  if (!input.shape || input.shape->size() != 4 || (*input.shape)[0].size.value_or(1) != 1)
    return std::nullopt;
  const std::vector<Dimension>& shape = *input.shape;
  for (const int64_t channels : {3, 1}) {
    if (shape[1].size == channels) return ImageInput{true, channels, shape[2].size, shape[3].size};
    if (shape[3].size == channels) return ImageInput{false, channels, shape[1].size, shape[2].size};
  }
  return std::nullopt;
}

Model with_preprocessing(const Model& model, const Preprocessing& preprocessing) {
  Graph graph = ModelAccess::graph(model);
  std::vector<size_t> positions;
  for (const std::string& name : preprocessing.inputs)
    positions.push_back(position_of(graph.inputs, name, "input"));
  for (size_t i = 0; preprocessing.inputs.empty() && i < graph.inputs.size(); ++i) {
    if (as_image(graph.inputs[i])) positions.push_back(i);
  }
  if (positions.empty()) {
    fail(ErrorCode::InvalidInput,
         "preprocessing needs an input that is one image of 1 or 3 channels, and the model has "
         "none");
  }
  for (const size_t position : positions) preprocess_input(graph, position, preprocessing);
  return ModelAccess::make(std::move(graph));
}

}  // namespace ocellus
