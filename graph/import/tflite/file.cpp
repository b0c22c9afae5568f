#include "graph/import/tflite/file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "graph/base/fail.h"
#include "graph/import/nibbles.h"

namespace ocellus::tflite {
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

constexpr std::array<std::string_view, 23> kTypeNames = {
    "f32",       "f16",  "i32",      "u8",         "i64",   "string",       "bool",      "i16",
    "complex64", "i8",   "f64",      "complex128", "u64",   "resource",     "variant",   "u32",
    "u16",       "int4", "bfloat16", "int2",       "uint4", "float8e4m3fn", "float8e5m2"};

std::string type_name(int code) {
  return code >= 0 && code < std::ssize(kTypeNames) ? std::string(kTypeNames[code])
                                                    : std::to_string(code);
}

/// The type that holds the elements of a constant of 4 bits.
std::optional<DataType> widened_type(const Tensor& source) {
  const std::string name = type_name(source.type());
  if (name != "int4" && name != "uint4") return std::nullopt;
  return name == "int4" ? DataType::I8 : DataType::U8;
}

}  // namespace

DataType from_tflite_type(int code) {
  if (const auto type = parse_data_type(type_name(code))) return *type;
  fail(ErrorCode::Unsupported, "element type {} is not supported", type_name(code));
}

File::File(const MappedFile& contents) : contents_(contents) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(contents.bytes.data());
  // A larger file keeps its weights behind the FlatBuffer.
  flatbuffers::Verifier verifier(
      data, std::min<size_t>(contents.bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  require(contents.bytes.size() >= 8 && VerifyModelBuffer(verifier),
          "not a valid TFLite model: the file is cut short, damaged, or of another format");
  model_ = GetModel(data);
}

const Subgraph& File::subgraph(int64_t number) const {
  const auto* all = model_->subgraphs();
  require(all != nullptr && number >= 0 && number < all->size(), "the model has no graph {}",
          number);
  return *all->Get(number);
}

Bytes File::inline_or_behind(const flatbuffers::Vector<std::uint8_t>* data, size_t offset,
                             size_t size) const {
  if (offset > 1) {
    require(offset <= contents().size() && size <= contents().size() - offset,
            "the file is cut short");
    return contents().subspan(offset, size);
  }
  return data == nullptr ? Bytes() : std::as_bytes(std::span(data->data(), data->size()));
}

Bytes File::buffer(size_t number) const {
  if (number == 0) return {};
  require(model_->buffers() != nullptr && number < model_->buffers()->size(),
          "there is no buffer {}", number);
  const Buffer& source = *model_->buffers()->Get(number);
  return inline_or_behind(source.data(), source.offset(), source.size());
}

Bytes File::custom_options(const Operator& source) const {
  return inline_or_behind(source.custom_options(), source.custom_offset(), source.custom_size());
}

std::string File::name_of(const Operator& source) const {
  require(model_->codes() != nullptr && source.code() < model_->codes()->size(),
          "an operator has no code");
  const OperatorCode& code = *model_->codes()->Get(source.code());
  const int number = std::max<int>(code.short_number(), code.number());
  std::string_view rest = kBuiltins;
  for (int skipped = 0; skipped < number && !rest.empty(); ++skipped)
    rest.remove_prefix(rest.find(' ') + 1);
  if (number < 0 || rest.empty()) return fmt::format("built-in {}", number);
  const std::string_view name = rest.substr(0, rest.find(' '));
  return name == "CUSTOM" ? flatbuffers::GetString(code.custom_name()) : std::string(name);
}

Tensors::Tensors(const File& file, int64_t subgraph, const std::string& prefix)
    : file_(file), subgraph_(file.subgraph(subgraph)) {
  std::set<std::string> taken = {""};
  for (const Tensor* tensor : tables_of(subgraph_.tensors())) {
    std::string own = flatbuffers::GetString(tensor->name());
    while (!taken.insert(own).second) own += fmt::format("#{}", names_.size());
    names_.push_back(prefix + own);
  }
}

const Tensor& Tensors::stored(int64_t tensor) const {
  require(tensor >= 0 && tensor < size(), "there is no tensor {}", tensor);
  return *subgraph_.tensors()->Get(tensor);
}

const std::string& Tensors::name(int64_t tensor) const {
  stored(tensor);
  return names_[tensor];
}

void Tensors::bind(int64_t tensor, const std::string& value) {
  stored(tensor);
  names_[tensor] = value;
}

bool Tensors::is_handle(int64_t tensor) const {
  return type_name(stored(tensor).type()) == "resource";
}

bool Tensors::is_complex(int64_t tensor) const {
  return type_name(stored(tensor).type()) == "complex64";
}

TensorInfo Tensors::info(int64_t tensor) const {
  const Tensor& source = stored(tensor);
  return in_context("tensor '" + names_[tensor] + "'", [&] {
    const Shape signature = to_list(source.shape_signature());
    std::vector<Dimension> dimensions;
    for (const int64_t extent : signature.empty() ? to_list(source.shape()) : signature) {
      dimensions.push_back(extent < 0 ? Dimension{} : Dimension{extent});
    }
    if (is_complex(tensor)) {
      dimensions.push_back({2});
      return TensorInfo{names_[tensor], DataType::F32, dimensions};
    }
    const auto widened =
        file_.buffer(source.buffer()).empty() ? std::nullopt : widened_type(source);
    TensorInfo result{names_[tensor], widened ? *widened : from_tflite_type(source.type()),
                      dimensions};
    const Quantization* steps = source.quantization();
    if (steps == nullptr || !is_integer(result.type)) return result;
    if (steps->details_kind() != 0)
      fail(ErrorCode::Unsupported, "its kind of quantisation is not supported");
    if (steps->scale() == nullptr || steps->scale()->size() == 0) return result;
    if (steps->scale()->size() == 1 && steps->scale()->Get(0) == 0) return result;
    result.scale.assign(steps->scale()->begin(), steps->scale()->end());
    // Copied as bytes: the verifier does not check the alignment of 8-byte elements.
    result.zero_point.resize(steps->zero_point() != nullptr ? steps->zero_point()->size() : 0);
    if (!result.zero_point.empty()) {
      std::memcpy(result.zero_point.data(), steps->zero_point()->Data(),
                  result.zero_point.size() * sizeof(int64_t));
    }
    result.zero_point.resize(result.scale.size(),
                             result.zero_point.empty() ? 0 : result.zero_point[0]);
    return result;
  });
}

std::optional<ocellus::Tensor> Tensors::data(int64_t tensor) const {
  const Tensor& source = stored(tensor);
  return in_context("tensor '" + names_[tensor] + "'", [&]() -> std::optional<ocellus::Tensor> {
    if (source.external_buffer() != 0)
      fail(ErrorCode::Unsupported, "weights in another file are not supported");
    const Bytes bytes = file_.buffer(source.buffer());
    Shape shape = to_list(source.shape());
    if (is_complex(tensor)) shape.push_back(2);
    const bool is_sparse = source.sparsity() != nullptr;
    if (bytes.empty() && !is_sparse) return std::nullopt;
    if (const auto widened = widened_type(source); widened && !is_sparse) {
      const int64_t pairs = ceil_div(element_count(shape), 2);
      require(std::ssize(bytes) >= pairs, "{} of 4 bits needs {} bytes of data, but has {}",
              to_string(shape), pairs, bytes.size());
      return widen_nibbles(bytes, *widened, shape);
    }
    const DataType type = is_complex(tensor) ? DataType::F32 : from_tflite_type(source.type());
    if (is_sparse) return densify(*source.sparsity(), type, shape, bytes);
    const size_t needed = element_count(shape) * size_of(type);
    require(bytes.size() >= needed, "{} {} needs {} bytes of data, but has {}",
            ocellus::name_of(type), to_string(shape), needed, bytes.size());
    return ocellus::Tensor(TensorView(type, bytes.data(), shape));
  });
}

}  // namespace ocellus::tflite
