// TFLite's layers. Its images are NHWC, so most stand between two transposes, which cost nothing
// once planned.
#include <array>
#include <bit>
#include <cstring>

#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {
namespace {

template <class Options>
Attributes window_of(const Options& options) {
  return {{"auto_pad", options.is_valid() ? "VALID" : "SAME_UPPER"},
          {"strides", Shape{options.stride_h(), options.stride_w()}}};
}

template <class Options>
void convolve(Translation& op, const Shape& weight_order, int64_t groups) {
  const auto& options = op.options<Options>();
  Attributes attributes = window_of(options);
  attributes["dilations"] = Shape{options.dilation_h(), options.dilation_w()};
  attributes["group"] = groups;
  const std::string sums = op.add(
      "Conv",
      {op.to_nchw(op.input(0)), op.transpose(op.weights(1, 0), weight_order), op.bias(2, 0, 1)},
      attributes);
  op.set_output(op.to_nhwc(op.activate(sums, options.activation())));
}

void convolution(Translation& op) {
  // An input whose shape is worked out at run time may be declared without one.
  const Shape input = op.input_shape(0);
  const int64_t depth = std::max<int64_t>(op.input_shape(1, 4)[3], 1);
  convolve<Conv>(op, {0, 3, 1, 2}, input.size() == 4 ? std::max<int64_t>(input[3] / depth, 1) : 1);
}

void depthwise_convolution(Translation& op) {
  convolve<DepthwiseConv>(op, {3, 0, 1, 2}, op.input_shape(0, 4)[3]);
}

void volume_convolution(Translation& op) {
  const auto& options = op.options<Conv3d>();
  Attributes attributes = window_of(options);
  attributes["strides"] = Shape{options.stride_d(), options.stride_h(), options.stride_w()};
  attributes["dilations"] = Shape{options.dilation_d(), options.dilation_h(), options.dilation_w()};
  const std::string sums = op.add("Conv",
                                  {op.transpose(op.input(0), {0, 4, 1, 2, 3}),
                                   op.transpose(op.input(1), {4, 3, 0, 1, 2}), op.bias(2, 0, 1)},
                                  attributes);
  op.set_output(op.transpose(op.activate(sums, options.activation()), {0, 2, 3, 4, 1}));
}

std::string convolve_transposed(Translation& op, size_t image, const std::string& bias,
                                const Attributes& attributes) {
  return op.to_nhwc(
      op.add("ConvTranspose",
             {op.to_nchw(op.input(image)), op.transpose(op.weights(1, image), {3, 0, 1, 2}), bias},
             attributes));
}

/// Crops or pads an image's rows and columns to those of `shape`, which a run gives.
std::string fit_image(Translation& op, const std::string& image, const std::string& shape,
                      bool is_centred) {
  const std::string axes = op.integers({1, 2});
  const std::string excess = op.add(
      "Gather", {op.add("Sub", {op.add("Shape", {image}), op.cast(shape, DataType::I64)}), axes});
  const std::string before = is_centred
                                 ? op.add("Div", {op.add("Relu", {excess}), op.integers({2})})
                                 : op.integers({0, 0});
  const std::string pads =
      op.add("Concat", {op.add("Neg", {before}), op.add("Sub", {before, excess})}, {{"axis", 0}});
  return op.add("Pad", {image, pads, "", axes});
}

void transposed_convolution(Translation& op) {
  const auto& options = op.options<TransposeConv>();
  Attributes attributes = window_of(options);
  const std::string bias = op.bias(3, 2, 1);
  std::string image;
  if (const std::optional<Shape> shape = op.constant_integers(0)) {
    require(shape->size() == 4, "the output shape {} is not that of an image", to_string(*shape));
    attributes["output_shape"] = Shape{(*shape)[1], (*shape)[2]};
    image = convolve_transposed(op, 2, bias, attributes);
  } else {
    attributes.erase("auto_pad");
    image = fit_image(op, convolve_transposed(op, 2, "", attributes), op.stored_input(0),
                      !options.is_valid());
    if (!bias.empty()) image = op.add("Add", {image, bias});
  }
  op.set_output(op.activate(image, options.activation()));
}

/// MediaPipe's operators keep their options as a C struct of ints. A pooling's has them all.
struct CustomWindow {
  std::int32_t padding = 0;  ///< 1 for SAME.
  std::int32_t stride_w = 0;
  std::int32_t stride_h = 0;
  std::int32_t width = 0;
  std::int32_t height = 0;
  std::int32_t activation = kNone;

  Attributes pooling() const {
    return {{"auto_pad", padding == 1 ? "SAME_UPPER" : "VALID"},
            {"strides", Shape{stride_h, stride_w}},
            {"kernel_shape", Shape{height, width}}};
  }
};

CustomWindow custom_window(const Translation& op, size_t fields) {
  const Bytes stored = op.custom_options();
  require(stored.size() >= fields * sizeof(std::int32_t), "its options are cut short");
  std::array<std::int32_t, 6> words{};
  std::memcpy(words.data(), stored.data(), std::min(stored.size(), sizeof words));
  return std::bit_cast<CustomWindow>(words);
}

/// The declared shapes say how much is cropped, at any size of input.
void transposed_convolution_with_bias(Translation& op) {
  const CustomWindow window = custom_window(op, 3);
  const Shape strides = {window.stride_h, window.stride_w};
  Attributes attributes = {{"strides", strides}};
  const Shape input = op.input_shape(0);
  const Shape output = to_list(op.tensors().stored(op.output_tensor(0)).shape());
  if (input.size() == 4 && output.size() == 4 && fixed_shape(op.output_info())) {
    Shape pads(4);
    Shape extra(2);
    for (size_t axis = 0; axis < 2; ++axis) {
      const int64_t excess =
          (input[axis + 1] - 1) * strides[axis] + op.input_shape(1, 4)[axis + 1] - output[axis + 1];
      extra[axis] = std::max<int64_t>(-excess, 0);
      pads[axis] = (excess + extra[axis]) / 2;
      pads[axis + 2] = excess + extra[axis] - pads[axis];
    }
    attributes.insert({{"pads", pads}, {"output_padding", extra}});
  } else {
    attributes["auto_pad"] = window.pooling().at("auto_pad");
  }
  op.set_output(convolve_transposed(op, 0, op.input(2), attributes));
}

/// The positions are ONNX's, which only the unpooling below understands.
void pool_with_positions(Translation& op) {
  const CustomWindow window = custom_window(op, 5);
  const Names results = op.add_many(2, "MaxPool", {op.to_nchw(op.input(0))}, window.pooling());
  op.set_outputs({op.to_nhwc(op.activate(results[0], window.activation)), op.to_nhwc(results[1])});
}

void unpool(Translation& op) {
  op.set_output(op.to_nhwc(op.add("MaxUnpool", {op.to_nchw(op.input(0)), op.to_nchw(op.input(1))},
                                  custom_window(op, 5).pooling())));
}

Rule pooling(const char* name, bool of_squares = false) {
  return [=](Translation& op) {
    const auto& options = op.options<Pool>();
    Attributes attributes = window_of(options);
    attributes["kernel_shape"] = Shape{options.height(), options.width()};
    const std::string x = op.to_nchw(op.input_at_output_scale(0));
    const std::string pooled = op.add(name, {of_squares ? op.add("Mul", {x, x}) : x}, attributes);
    op.set_output(op.to_nhwc(
        op.activate(of_squares ? op.add("Sqrt", {pooled}) : pooled, options.activation())));
  };
}

void fully_connected(Translation& op) {
  const auto& options = op.options<FullyConnected>();
  if (options.weights_format() != 0)
    fail(ErrorCode::Unsupported, "shuffled weights are not supported");
  if (!to_list(options.quantisation_spec()).empty())
    fail(ErrorCode::Unsupported, "'quant_spec' is not supported");
  std::string x = op.input(0);
  if (!options.keeps_rank()) x = op.reshape(x, {-1, op.input_shape(1, 2)[1]});
  std::string sums = op.add("MatMul", {x, op.transpose(op.weights(1, 0), {1, 0})});
  if (op.has_input(2)) sums = op.add("Add", {sums, op.bias(2, 0, 1)});
  op.set_output(op.activate(sums, options.activation()));
}

void batch_matmul(Translation& op) {
  const auto& options = op.options<BatchMatMul>();
  const auto turned = [&](const std::string& x, bool transposes) {
    return transposes ? op.add("Einsum", {x}, {{"equation", "...ij->...ji"}}) : x;
  };
  // Into i32 it gives the sums of the stored values.
  const bool is_raw = op.output_info().type == DataType::I32;
  const std::string a = turned(is_raw ? op.stored_input(0) : op.input(0), options.transposes_a());
  const std::string b =
      turned(is_raw ? op.stored_input(1) : op.weights(1, 0), options.transposes_b());
  op.set_output(op.add(is_raw ? "MatMulInteger" : "MatMul", {a, b}));
}

void softmax(Translation& op) {
  const std::string x = op.input(0);
  op.set_output(
      op.add("Softmax", {op.add("Mul", {x, op.number(op.options<Softmax>().beta(), x)})}));
}

void l2_normalisation(Translation& op) {
  const std::string x = op.input(0);
  const std::string length =
      op.add("Max", {op.add("ReduceL2", {x, op.integers({-1})}), op.number(1e-6, x)});
  op.set_output(op.activate(op.add("Div", {x, length}), op.options<L2Norm>().activation()));
}

void response_normalisation(Translation& op) {
  const auto& options = op.options<ResponseNorm>();
  const int64_t size = 2 * int64_t{options.radius()} + 1;
  op.set_output(op.to_nhwc(op.add("LRN", {op.to_nchw(op.input(0))},
                                  {{"size", size},
                                   {"alpha", options.alpha() * static_cast<float>(size)},
                                   {"beta", options.beta()},
                                   {"bias", options.bias()}})));
}

void resize_bilinear(Translation& op) {
  const auto& options = op.options<Bilinear>();
  require(!options.aligned() || !options.centred(),
          "it cannot have both 'align_corners' and 'half_pixel_centers'");
  const char* unaligned = options.centred() ? "half_pixel" : "asymmetric";
  const TensorInfo output = op.output_info();
  const bool is_whole = is_integer(output.type) && output.scale.empty();
  const std::string x = op.input_at_output_scale(0);
  const std::string y =
      op.add("Resize", {is_whole ? op.cast(x, DataType::F32) : x, "", "", op.stored_input(1)},
             {{"axes", Shape{1, 2}},
              {"mode", "linear"},
              {"coordinate_transformation_mode", options.aligned() ? "align_corners" : unaligned}});
  op.set_output(is_whole ? op.cast(op.add("Round", {y}), output.type) : y);
}

void resize_nearest(Translation& op) {
  const auto& options = op.options<Nearest>();
  op.set_stored_output(op.add("tflite.ResizeNearest", op.stored_inputs(),
                              {{"align_corners", int64_t{options.aligned()}},
                               {"half_pixel_centers", int64_t{options.centred()}}}));
}

}  // namespace

void add_layer_rules(Rules& rules) {
  rules.insert({
      {"CONV_2D", convolution},
      {"CONV_3D", volume_convolution},
      {"DEPTHWISE_CONV_2D", depthwise_convolution},
      {"TRANSPOSE_CONV", transposed_convolution},
      {"AVERAGE_POOL_2D", pooling("AveragePool")},
      {"MAX_POOL_2D", pooling("MaxPool")},
      {"L2_POOL_2D", pooling("AveragePool", true)},
      {"FULLY_CONNECTED", fully_connected},
      {"BATCH_MATMUL", batch_matmul},
      {"SOFTMAX", softmax},
      {"L2_NORMALIZATION", l2_normalisation},
      {"LOCAL_RESPONSE_NORMALIZATION", response_normalisation},
      {"RESIZE_BILINEAR", resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
      {"Convolution2DTransposeBias", transposed_convolution_with_bias},
      {"MaxPoolingWithArgmax2D", pool_with_positions},
      {"MaxUnpooling2D", unpool},
      {"Resampler",
       [](Translation& op) { op.set_output(op.add("tflite.Resampler", op.inputs())); }},
  });
}

}  // namespace ocellus::tflite
