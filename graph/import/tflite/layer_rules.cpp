// TFLite's layers. Its images are NHWC, so most stand between two transposes, which cost nothing
// once planned.
#include <flatbuffers/flexbuffers.h>

#include <array>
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
      "Conv", {op.to_nchw(op.input(0)), op.transpose(op.input(1), weight_order), op.input(2)},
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

std::string convolve_transposed(Translation& op, size_t image, size_t bias,
                                const Attributes& attributes) {
  return op.to_nhwc(
      op.add("ConvTranspose",
             {op.to_nchw(op.input(image)), op.transpose(op.input(1), {3, 0, 1, 2}), op.input(bias)},
             attributes));
}

void transposed_convolution(Translation& op) {
  const auto& options = op.options<TransposeConv>();
  Attributes attributes = window_of(options);
  if (op.is_constant(0)) {
    const Shape shape = op.constant_integers(0);
    require(shape.size() == 4, "the output shape {} is not that of an image", to_string(shape));
    attributes["output_shape"] = Shape{shape[1], shape[2]};
  }
  op.set_output(op.activate(convolve_transposed(op, 2, 3, attributes), options.activation()));
}

/// MediaPipe's operators keep their options as a C struct of ints: the padding (1 for same), the
/// strides across and down, then a pooling's width and height.
template <size_t kFields>
Attributes custom_window(const Translation& op) {
  std::array<std::int32_t, kFields> fields{};
  require(op.custom_options().size() >= sizeof fields, "its options are cut short");
  std::memcpy(fields.data(), op.custom_options().data(), sizeof fields);
  Attributes attributes = {{"auto_pad", fields[0] == 1 ? "SAME_UPPER" : "VALID"},
                           {"strides", Shape{fields[2], fields[1]}}};
  if constexpr (kFields >= 5) attributes["kernel_shape"] = Shape{fields[4], fields[3]};
  return attributes;
}

void transposed_convolution_with_bias(Translation& op) {
  Attributes attributes = custom_window<3>(op);
  const Shape shape = fixed_shape(op.output_info()).value_or(Shape());
  if (shape.size() == 4) attributes["output_shape"] = Shape{shape[1], shape[2]};
  op.set_output(convolve_transposed(op, 0, 2, attributes));
}

/// The positions are ONNX's, which only the unpooling below understands.
void pool_with_positions(Translation& op) {
  const Names results = op.add_many(2, "MaxPool", {op.to_nchw(op.input(0))}, custom_window<5>(op));
  op.set_outputs({op.to_nhwc(results[0]), op.to_nhwc(results[1])});
}

void unpool(Translation& op) {
  op.set_output(op.to_nhwc(op.add("MaxUnpool", {op.to_nchw(op.input(0)), op.to_nchw(op.input(1))},
                                  custom_window<5>(op))));
}

Rule pooling(const char* name, bool of_squares = false) {
  return [=](Translation& op) {
    const auto& options = op.options<Pool>();
    Attributes attributes = window_of(options);
    attributes["kernel_shape"] = Shape{options.height(), options.width()};
    const std::string x = op.to_nchw(op.input(0));
    const std::string pooled = op.add(name, {of_squares ? op.add("Mul", {x, x}) : x}, attributes);
    op.set_output(op.to_nhwc(
        op.activate(of_squares ? op.add("Sqrt", {pooled}) : pooled, options.activation())));
  };
}

std::string affine(Translation& op, const std::string& x, size_t weights, size_t bias) {
  const std::string product = op.add("MatMul", {x, op.transpose(op.input(weights), {1, 0})});
  return op.has_input(bias) ? op.add("Add", {product, op.input(bias)}) : product;
}

void fully_connected(Translation& op) {
  const auto& options = op.options<FullyConnected>();
  if (options.weights_format() != 0)
    fail(ErrorCode::Unsupported, "shuffled weights are not supported");
  std::string x = op.input(0);
  if (!options.keeps_rank()) x = op.add("Reshape", {x, op.integers({-1, op.input_shape(1, 2)[1]})});
  op.set_output(op.activate(affine(op, x, 1, 2), options.activation()));
}

void batch_matmul(Translation& op) {
  const auto* options = op.find_options<BatchMatMul>();
  const auto operand = [&](size_t position, bool transposed) {
    return transposed ? op.add("Einsum", {op.input(position)}, {{"equation", "...ij->...ji"}})
                      : op.input(position);
  };
  op.set_output(op.add("MatMul", {operand(0, options != nullptr && options->transposes_a()),
                                  operand(1, options != nullptr && options->transposes_b())}));
}

void softmax(Translation& op) {
  const std::string x = op.input(0);
  op.set_output(
      op.add("Softmax", {op.add("Mul", {x, op.number(op.options<Softmax>().beta(), x)})}));
}

void l2_normalisation(Translation& op) {
  const std::string x = op.input(0);
  op.set_output(op.add(
      "Div", {x, op.add("Max", {op.add("ReduceL2", {x, op.integers({-1})}), op.number(1e-6, x)})}));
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

template <class Options>
void resize(Translation& op) {
  constexpr bool kNearest = std::is_same_v<Options, Nearest>;
  const auto* options = op.find_options<Options>();
  const bool aligned = options != nullptr && options->aligned();
  const char* centring = kNearest ? "tf_half_pixel_for_nn" : "half_pixel";
  const char* transformation = options != nullptr && options->centred() ? centring : "asymmetric";
  op.set_output(
      op.add("Resize", {op.input(0), "", "", op.input(1)},
             {{"axes", Shape{1, 2}},
              {"mode", kNearest ? "nearest" : "linear"},
              {"nearest_mode", aligned ? "round_prefer_ceil" : "floor"},
              {"coordinate_transformation_mode", aligned ? "align_corners" : transformation}}));
}

/// The cell whose state is an input and an output, rather than a variable.
void basic_lstm(Translation& op) {
  if (!op.options<Lstm>().is_basic())
    fail(ErrorCode::Unsupported, "an LSTM that keeps its state between runs is not supported");
  const std::string joined = op.add("Concat", {op.input(0), op.input(1)}, {{"axis", -1}});
  const std::string sums = affine(op, joined, 2, 3);
  const Names gates = op.add_many(4, "Split", {sums}, {{"axis", -1}});
  const auto gated = [&](int gate, const std::string& x) {
    return op.add("Mul", {op.add("Sigmoid", {gates[gate]}), x});
  };
  const std::string state =
      op.add("Add", {gated(0, op.add("Tanh", {gates[1]})), gated(2, op.input(4))});
  op.set_outputs({gated(3, op.add("Tanh", {state})), state, joined, sums});
}

/// Each run starts from a state of zeros, as the Keras layer does.
void sequence_lstm(Translation& op) {
  const auto& options = op.options<SequenceLstm>();
  if (!op.has_input(1) || op.has_input(9) || op.has_input(16) || op.has_input(20) ||
      (options.activation() != 4 && options.activation() != 1)) {
    fail(ErrorCode::Unsupported,
         "only a plain LSTM is supported: no peepholes, projection, layer norm or coupled gates");
  }
  // TFLite has the input, forget, cell and output gates apart; ONNX stacks input, output, forget,
  // cell.
  const auto stacked = [&](size_t first) {
    const Names gates = {op.input(first), op.input(first + 3), op.input(first + 1),
                         op.input(first + 2)};
    return op.add("Unsqueeze", {op.add("Concat", gates, {{"axis", 0}}), op.integers({0})});
  };
  const std::string bias =
      op.add("Pad", {stacked(12), op.integers({0, 0, 0, 4 * op.input_shape(12, 1)[0]})});
  const std::string squash = options.activation() == 4 ? "Tanh" : "Relu";
  Attributes attributes = {{"layout", options.time_major() ? 0 : 1},
                           {"activations", Names{"Sigmoid", squash, squash}}};
  if (options.cell_clip() > 0) attributes["cell_clip"] = options.cell_clip();
  const std::string all = op.add("LSTM", {op.input(0), stacked(1), stacked(5), bias}, attributes);
  op.set_output(op.add("Squeeze", {all, op.integers({options.time_major() ? 1 : 2})}));
}

void detection_post_process(Translation& op) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(op.custom_options().data());
  const size_t size = op.custom_options().size();
  require(size >= 3 && flexbuffers::VerifyBuffer(data, size), "its options are damaged");
  const flexbuffers::Map options = flexbuffers::GetRoot(data, size).AsMap();
  Attributes attributes;
  for (const char* name : {"num_classes", "max_detections", "max_classes_per_detection",
                           "detections_per_class", "use_regular_nms"}) {
    if (!options[name].IsNull()) attributes[name] = options[name].AsInt64();
  }
  for (const char* name :
       {"nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"}) {
    attributes[name] = options[name].AsFloat();
  }
  op.set_outputs(op.add_many(4, "tflite.DetectionPostProcess", op.inputs(), attributes));
}

}  // namespace

void add_layer_rules(Rules& rules) {
  rules.insert({
      {"CONV_2D", convolution},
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
      {"RESIZE_BILINEAR", resize<Bilinear>},
      {"RESIZE_NEAREST_NEIGHBOR", resize<Nearest>},
      {"LSTM", basic_lstm},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
      {"Convolution2DTransposeBias", transposed_convolution_with_bias},
      {"MaxPoolingWithArgmax2D", pool_with_positions},
      {"MaxUnpooling2D", unpool},
      {"Resampler",
       [](Translation& op) { op.set_output(op.add("tflite.Resampler", op.inputs())); }},
      {"TFLite_Detection_PostProcess", detection_post_process},
  });
}

}  // namespace ocellus::tflite
