#include <set>

#include "graph/import/importers.h"
#include "graph/import/tflite/translation.h"
#include "graph/lower/validate.h"

namespace ocellus {
namespace tflite {
namespace {

/// The built-in operators, in order of their numbers.
constexpr std::string_view kBuiltins =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 "
    "RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS "
    "SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT "
    "LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG "
    "PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE "
    "EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD "
    "REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE "
    "RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D "
    "IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
    "CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
    "RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE "
    "RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
    "UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT ";

std::string operator_name(const Model& model, const Operator& source) {
  require(model.codes() != nullptr && source.code() < model.codes()->size(),
          "an operator has no code");
  const OperatorCode& code = *model.codes()->Get(source.code());
  const int number = std::max<int>(code.short_number(), code.number());
  std::string_view rest = kBuiltins;
  for (int skipped = 0; skipped < number && !rest.empty(); ++skipped)
    rest.remove_prefix(rest.find(' ') + 1);
  if (number < 0 || rest.empty()) return fmt::format("built-in {}", number);
  const std::string_view name = rest.substr(0, rest.find(' '));
  return name == "CUSTOM" ? flatbuffers::GetString(code.custom_name()) : std::string(name);
}

Rules all_rules() {
  Rules rules;
  add_layer_rules(rules);
  add_tensor_rules(rules);
  return rules;
}

/// The operator as a node of that name, for messages.
Node as_node(const File& file, const Operator& source) {
  const Shape outputs = to_list(source.outputs());
  return {.op = operator_name(file.model(), source),
          .name = outputs.empty() ? "" : flatbuffers::GetString(file.stored(outputs[0]).name())};
}

}  // namespace
}  // namespace tflite

std::vector<std::string> tflite_operator_names() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : tflite::all_rules()) names.push_back(name);
  return names;
}

Graph import_tflite(const MappedFile& contents) {
  const tflite::File file(contents);
  const tflite::Subgraph& source = file.subgraph();
  const tflite::Rules rules = tflite::all_rules();
  std::vector<const tflite::Operator*> steps;
  if (source.operators() != nullptr)
    steps.assign(source.operators()->begin(), source.operators()->end());

  Graph unsupported;
  for (const tflite::Operator* step : steps) {
    Node node = tflite::as_node(file, *step);
    if (rules.contains(node.op)) continue;
    node.op = "TFLite's " + node.op;
    unsupported.nodes.push_back(std::move(node));
  }
  check_operators_are_supported(unsupported);

  Graph graph;
  for (const int64_t tensor : tflite::to_list(source.inputs()))
    graph.inputs.push_back(file.info(tensor));
  for (const int64_t tensor : tflite::to_list(source.outputs()))
    graph.outputs.push_back(file.info(tensor));
  std::set<int64_t> written;
  for (const int64_t tensor : tflite::to_list(source.inputs())) written.insert(tensor);
  for (const tflite::Operator* step : steps) {
    for (const int64_t tensor : tflite::to_list(step->outputs())) written.insert(tensor);
  }
  for (int64_t tensor = 0; tensor < source.tensors()->size(); ++tensor) {
    if (written.contains(tensor)) continue;
    if (const auto data = file.data(tensor)) {
      graph.constants.push_back({file.info(tensor).name, *data});
    } else if (tflite::to_list(file.stored(tensor).shape()) == Shape{0}) {
      graph.constants.push_back(
          {file.info(tensor).name, allocate(file.info(tensor).type, {0}).tensor});
    }
  }
  for (const tflite::Operator* step : steps) {
    const Node node = tflite::as_node(file, *step);
    in_context(node.describe(), [&] {
      tflite::Translation translation(file, *step, graph);
      rules.at(node.op)(translation);
    });
  }
  return graph;
}

}  // namespace ocellus
