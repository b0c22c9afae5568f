#include "graph/import/onnx/tensor.h"

#include <charconv>
#include <cstring>

#include "graph/base/fail.h"
#include "graph/base/system/file.h"
#include "graph/import/importers.h"
#include "graph/import/nibbles.h"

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

/// A model must not be able to read any file that it likes. A download cache links both the model
/// and its weights into one folder, so that of the model's own target counts too.
fs::path find_beside(const fs::path& model, const fs::path& location) {
  const auto lies_in = [](const fs::path& path, const fs::path& folder) {
    const fs::path relative = path.lexically_relative(folder);
    return !relative.empty() && *relative.begin() != "..";
  };
  const fs::path folder = os::real_path(model.parent_path());
  const fs::path named = (folder / location).lexically_normal();
  fs::path path = os::real_path(folder / location);
  require(!path.empty() &&
              (lies_in(path, folder) || (lies_in(named, folder) &&
                                         path.parent_path() == os::real_path(model).parent_path())),
          "it lies outside the model's folder");
  return path;
}

Tensor read_external(const onnx::Tensor& stored, DataType type, const Shape& shape,
                     ExternalData& external) {
  fs::path location;
  size_t offset = 0;
  const size_t bytes = element_count(shape) * size_of(type);
  for (const onnx::Entry& entry : stored.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_size(entry.value());
    if (entry.key() == "length") check_size(type, shape, parse_size(entry.value()));
  }
  return in_context("external data '" + location.string() + "'", [&] {
    const MappedFile& file = external.file(location);
    require(offset <= file.bytes.size() && bytes <= file.bytes.size() - offset,
            "the file is cut short");
    const Tensor mapped(type, {file.owner, file.bytes.data() + offset}, shape);
    return offset % size_of(type) == 0 ? mapped : Tensor(static_cast<const TensorView&>(mapped));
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

Tensor take_elements(onnx::Tensor& stored, DataType type, const Shape& shape,
                     ExternalData& external) {
  constexpr int kExternal = 1;
  if (stored.data_location() == kExternal) return read_external(stored, type, shape, external);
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

}  // namespace

const MappedFile& ExternalData::file(const fs::path& location) {
  require(!model_.empty(), "bytes have no folder to hold it, so load the model by its path");
  const fs::path path = find_beside(model_, location);
  const auto found = files_.find(path);
  return found != files_.end() ? found->second : files_[path] = map_file(path);
}

DataType held_type(int code) { return code == kOnnxBfloat ? DataType::F32 : from_onnx_type(code); }

Tensor take_onnx_tensor(onnx::Tensor& stored, ExternalData& external) {
  const Shape shape(stored.dims().begin(), stored.dims().end());
  if (stored.data_type() != kOnnxBfloat)
    return take_elements(stored, from_onnx_type(stored.data_type()), shape, external);
  // A bfloat16 is the upper half of an f32.
  const Tensor halves = take_elements(stored, DataType::U16, shape, external);
  const NewTensor result = allocate(DataType::F32, shape);
  std::byte* next = result.data;
  for (const std::uint16_t half : halves.values<std::uint16_t>()) {
    const std::uint32_t bits = std::uint32_t{half} << 16;
    std::memcpy(next, &bits, sizeof bits);
    next += sizeof bits;
  }
  return result.tensor;
}

std::optional<Tensor> take_nibbles(onnx::Tensor& stored, ExternalData& external) {
  constexpr int kUnsigned = 21;
  constexpr int kSigned = 22;
  if (stored.data_type() != kUnsigned && stored.data_type() != kSigned) return std::nullopt;
  const Shape shape(stored.dims().begin(), stored.dims().end());
  const Tensor pairs =
      take_elements(stored, DataType::U8, {ceil_div(element_count(shape), 2)}, external);
  return widen_nibbles(pairs.bytes(), stored.data_type() == kSigned ? DataType::I8 : DataType::U8,
                       shape);
}

Tensor take_sparse_tensor(onnx::SparseTensor& stored, ExternalData& external) {
  const Tensor values = take_onnx_tensor(*stored.mutable_values(), external);
  const Tensor indices = take_onnx_tensor(*stored.mutable_indices(), external);
  const Shape shape(stored.dims().begin(), stored.dims().end());
  // An index is a row-major position, or a row with a number for each axis.
  const Shape extents = indices.shape().size() == 1 ? Shape{element_count(shape)} : shape;
  const Shape numbers = to_integers(indices);
  require(numbers.size() == values.size() * extents.size(), "indices {} do not fit {} values",
          to_string(indices.shape()), values.size());
  const NewTensor dense = allocate(values.type(), shape);
  std::fill_n(dense.data, dense.tensor.bytes().size(), std::byte{0});
  const size_t width = size_of(values.type());
  auto number = numbers.begin();
  for (size_t offset = 0; offset < values.bytes().size(); offset += width) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      require(*number >= 0 && *number < extent, "an index lies outside {}", to_string(shape));
      position = position * extent + *number++;
    }
    std::memcpy(dense.data + position * width, &values.bytes()[offset], width);
  }
  return dense.tensor;
}

Tensor parse_onnx_tensor(Bytes contents) {
  onnx::Tensor stored;
  require(contents.size() <= INT32_MAX &&
              stored.ParseFromArray(contents.data(), static_cast<int>(contents.size())) &&
              stored.has_data_type() && stored.external_data().empty(),
          "not an ONNX tensor, or a damaged one");
  ExternalData none{fs::path()};
  return take_onnx_tensor(stored, none);
}

}  // namespace ocellus
