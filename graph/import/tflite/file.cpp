#include "graph/import/tflite/file.h"

#include <array>
#include <cstring>
#include <set>

#include "graph/base/fail.h"

namespace ocellus::tflite {
namespace {

DataType type_of(const Tensor& tensor) {
  constexpr std::array<std::string_view, 19> kNames = {
      "f32",     "f16",       "i32", "u8",   "i64",        "string", "bool",
      "i16",     "complex64", "i8",  "f64",  "complex128", "u64",    "resource",
      "variant", "u32",       "u16", "int4", "bfloat16"};
  const auto code = static_cast<std::uint8_t>(tensor.type());
  const std::string name = code < kNames.size() ? std::string(kNames[code]) : std::to_string(code);
  if (const auto type = parse_data_type(name)) return *type;
  fail(ErrorCode::Unsupported, "element type {} is not supported", name);
}

}  // namespace

File::File(const MappedFile& contents) : contents_(contents) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(contents.bytes.data());
  // A larger file keeps its weights behind the FlatBuffer.
  flatbuffers::Verifier verifier(
      data, std::min<size_t>(contents.bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  require(contents.bytes.size() >= 8 && VerifyModelBuffer(verifier),
          "not a valid TFLite model: the file is cut short, damaged, or of another format");
  model_ = GetModel(data);
  require(model_->subgraphs() != nullptr && model_->subgraphs()->size() > 0 &&
              subgraph().tensors() != nullptr,
          "the model has no graph");
  std::set<std::string> taken = {""};
  for (const Tensor* tensor : *subgraph().tensors()) {
    std::string name = flatbuffers::GetString(tensor->name());
    while (!taken.insert(name).second) name += fmt::format("#{}", names_.size());
    names_.push_back(name);
  }
}

const Tensor& File::stored(int64_t tensor) const {
  require(tensor >= 0 && tensor < std::ssize(names_), "there is no tensor {}", tensor);
  return *subgraph().tensors()->Get(tensor);
}

TensorInfo File::info(int64_t tensor) const {
  const Tensor& source = stored(tensor);
  return in_context("tensor '" + names_[tensor] + "'", [&] {
    const Shape signature = to_list(source.shape_signature());
    std::vector<Dimension> dimensions;
    for (const int64_t extent : signature.empty() ? to_list(source.shape()) : signature) {
      dimensions.push_back(extent < 0 ? Dimension{} : Dimension{extent});
    }
    TensorInfo result{names_[tensor], type_of(source), dimensions};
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

Bytes File::bytes_of_buffer(size_t buffer) const {
  if (buffer == 0) return {};
  require(model_->buffers() != nullptr && buffer < model_->buffers()->size(),
          "there is no buffer {}", buffer);
  const Buffer& source = *model_->buffers()->Get(buffer);
  if (source.offset() > 1) {
    const size_t size = contents_.bytes.size();
    require(source.offset() <= size && source.size() <= size - source.offset(),
            "the file is cut short");
    return contents_.bytes.subspan(source.offset(), source.size());
  }
  return source.data() == nullptr
             ? Bytes()
             : std::as_bytes(std::span(source.data()->data(), source.data()->size()));
}

std::optional<ocellus::Tensor> File::data(int64_t tensor) const {
  const Tensor& source = stored(tensor);
  return in_context("tensor '" + names_[tensor] + "'", [&]() -> std::optional<ocellus::Tensor> {
    const Bytes bytes = bytes_of_buffer(source.buffer());
    if (bytes.empty()) return std::nullopt;
    const DataType type = type_of(source);
    const Shape shape = to_list(source.shape());
    if (source.sparsity() != nullptr) return densify(*source.sparsity(), type, shape, bytes);
    const size_t needed = element_count(shape) * size_of(type);
    require(bytes.size() >= needed, "{} {} needs {} bytes of data, but has {}", name_of(type),
            to_string(shape), needed, bytes.size());
    return ocellus::Tensor(TensorView(type, bytes.data(), shape));
  });
}

}  // namespace ocellus::tflite
