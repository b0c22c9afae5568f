#include "graph/import/onnx/tensor.h"

#include <charconv>
#include <cstring>

#include "graph/base/fail.h"
#include "graph/import/importers.h"

namespace ocellus {
namespace {

namespace fs = std::filesystem;

void check_size(DataType type, const Shape& shape, size_t bytes) {
  const size_t needed = element_count(shape) * size_of(type);
  require(bytes == needed, "{} {} needs {} bytes of data, but has {}", name_of(type),
          to_string(shape), needed, bytes);
}

size_t parse_size(const std::string& text) {
  size_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  require(error == std::errc() && end == text.data() + text.size(), "'{}' is not a size", text);
  return value;
}

Tensor read_external(const onnx::Tensor& stored, DataType type, const Shape& shape,
                     const fs::path& folder) {
  fs::path location;
  size_t offset = 0;
  const size_t bytes = element_count(shape) * size_of(type);
  for (const onnx::Entry& entry : stored.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_size(entry.value());
    if (entry.key() == "length") check_size(type, shape, parse_size(entry.value()));
  }
  return in_context("external data '" + location.string() + "'", [&] {
    require(!folder.empty(), "bytes have no folder to hold it, so load the model by its path");
    std::error_code error;
    const fs::path base = fs::canonical(folder, error);
    const fs::path path = fs::weakly_canonical(base / location, error);
    const fs::path relative = path.lexically_relative(base);
    require(!error && !relative.empty() && *relative.begin() != "..",
            "it lies outside the model's folder");
    const MappedFile file = map_file(path);
    require(offset <= file.bytes.size() && bytes <= file.bytes.size() - offset,
            "the file is cut short");
    const Tensor mapped(type, {file.owner, file.bytes.data() + offset}, shape);
    // Small tensors are copied, so that thousands of them do not each hold a mapping.
    const bool keeps_mapping = offset % size_of(type) == 0 && bytes >= (1 << 20);
    return keeps_mapping ? mapped : Tensor(static_cast<const TensorView&>(mapped));
  });
}

/// Each value of a typed field holds one element in its low bytes.
template <class Field>
Tensor from_field(const Field& field, DataType type, const Shape& shape) {
  const size_t width = size_of(type);
  check_size(type, shape, field.size() * width);
  const NewTensor result = allocate(type, shape);
  for (int i = 0; i < field.size(); ++i) std::memcpy(result.data + i * width, &field.Get(i), width);
  return result.tensor;
}

}  // namespace

Tensor take_onnx_tensor(onnx::Tensor& stored, const fs::path& folder) {
  constexpr int kExternal = 1;
  const DataType type = from_onnx_type(stored.data_type());
  const Shape shape(stored.dims().begin(), stored.dims().end());
  if (stored.data_location() == kExternal) return read_external(stored, type, shape, folder);
  if (!stored.raw_data().empty()) {
    check_size(type, shape, stored.raw_data().size());
    const auto owner = std::make_shared<std::string>(std::move(*stored.mutable_raw_data()));
    return {type, {owner, owner->data()}, shape};
  }
  switch (type) {
    case DataType::F32: return from_field(stored.float_data(), type, shape);
    case DataType::F64: return from_field(stored.double_data(), type, shape);
    case DataType::I64: return from_field(stored.int64_data(), type, shape);
    case DataType::U32:
    case DataType::U64: return from_field(stored.uint64_data(), type, shape);
    default: return from_field(stored.int32_data(), type, shape);
  }
}

Tensor parse_onnx_tensor(Bytes contents) {
  onnx::Tensor stored;
  require(contents.size() <= INT32_MAX &&
              stored.ParseFromArray(contents.data(), static_cast<int>(contents.size())) &&
              stored.has_data_type() && stored.external_data().empty(),
          "not an ONNX tensor, or a damaged one");
  return take_onnx_tensor(stored, {});
}

}  // namespace ocellus
