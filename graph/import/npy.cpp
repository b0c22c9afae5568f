// NumPy's .npy format: a magic string, a version, the length of a Python dictionary that describes
// the array, that dictionary, then the elements.
#include "graph/import/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

/// NumPy's kind and size, such as "f4".
std::string type_code(DataType type) {
  return fmt::format("{}{}", name_of(type)[0], size_of(type));
}

/// The text after `key` and its colon.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  require(colon != std::string_view::npos, "the header lacks '{}'", key);
  header.remove_prefix(colon + 1);
  header.remove_prefix(std::min(header.find_first_not_of(' '), header.size()));
  return header;
}

Shape parse_shape(std::string_view text) {
  require(text.starts_with('(') && text.find(')') != std::string_view::npos,
          "the header's shape is damaged");
  Shape shape;
  for (text.remove_prefix(1);;) {
    text.remove_prefix(text.find_first_not_of(" ,L"));
    if (text[0] == ')') return shape;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    require(error == std::errc(), "the header's shape is damaged");
    text.remove_prefix(end - text.data());
  }
}

DataType parse_type(std::string_view description) {
  for (int type = 0; type < kDataTypeCount; ++type) {
    if (description.size() == 3 && description.ends_with(type_code(static_cast<DataType>(type)))) {
      return static_cast<DataType>(type);
    }
  }
  fail(ErrorCode::Unsupported, "NumPy type '{}' is not supported", description);
}

Tensor reverse_axes(const Tensor& tensor) {
  const Shape shape(tensor.shape().rbegin(), tensor.shape().rend());
  Strides strides = row_major_strides(tensor.shape());
  std::ranges::reverse(strides);
  for (int64_t& stride : strides) stride *= static_cast<int64_t>(size_of(tensor.type()));
  return Tensor(TensorView(tensor.type(), tensor.data(), shape, strides));
}

}  // namespace

Tensor decode_npy(const MappedFile& file) {
  constexpr size_t kLengthAt = 8;
  const std::string_view text = file.text();
  require(text.starts_with("\x93NUMPY"), "not a NumPy array file");
  require(text.size() >= kLengthAt + 4, "the file is cut short");
  const size_t length_bytes = text[6] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, &text[kLengthAt], length_bytes);
  const size_t data_at = kLengthAt + length_bytes + length;
  require(data_at <= text.size(), "the file is cut short");
  const std::string_view header = text.substr(kLengthAt + length_bytes, length);

  const std::string_view quoted = value_of(header, "descr");
  require(quoted.starts_with('\'') || quoted.starts_with('"'),
          "structured arrays are not supported");
  const std::string_view description = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  const DataType type = parse_type(description);
  const bool column_major = value_of(header, "fortran_order").starts_with("True");
  Shape shape = parse_shape(value_of(header, "shape"));
  const size_t width = size_of(type);
  const size_t bytes = element_count(shape) * width;
  require(text.size() - data_at >= bytes, "the file is cut short: {} {} needs {} bytes, but has {}",
          name_of(type), to_string(shape), bytes, text.size() - data_at);

  if (column_major) std::ranges::reverse(shape);
  const NewTensor result = allocate(type, shape);
  std::ranges::copy(file.bytes.subspan(data_at, bytes), result.data);
  for (size_t at = 0; description[0] == '>' && at < bytes; at += width) {
    std::reverse(result.data + at, result.data + at + width);
  }
  return column_major ? reverse_axes(result.tensor) : result.tensor;
}

void write_npy(const std::filesystem::path& path, const TensorView& tensor) {
  std::string shape;
  for (const int64_t extent : tensor.shape()) shape += fmt::format("{}, ", extent);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(tensor.type()) == 1 ? '|' : '<', type_code(tensor.type()), shape);
  std::string start("\x93NUMPY\x01\x00", 8);
  header.resize(round_up(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  start += static_cast<char>(header.size() % 256);
  start += static_cast<char>(header.size() / 256);
  write_atomically(path, {bytes_of(start), bytes_of(header), tensor.bytes()});
}

}  // namespace ocellus
