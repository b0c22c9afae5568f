// Helpers for types, shapes and host tensors that are not part of the public API.
#pragma once

#include <ocellus/tensor.h>

#include <cstdint>

namespace ocellus {

using std::int64_t;
using std::size_t;

constexpr int kDataTypeCount = 12;
constexpr size_t kMaxRank = 12;
/// Kernels index with 32 bits.
constexpr int64_t kMaxIndex = (int64_t{1} << 31) - 1;
/// Leaves room for a loop's counter to pass its end by a step, and for a launch to be rounded up.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - (1 << 24);

constexpr bool is_float(DataType type) { return type <= DataType::F64; }
constexpr bool is_signed_integer(DataType type) {
  return type >= DataType::I8 && type <= DataType::I64;
}
constexpr bool is_integer(DataType type) { return !is_float(type) && type != DataType::Bool; }
std::optional<DataType> parse_data_type(std::string_view name);

/// Throws if an extent is negative, or the rank or the count is past its limit.
int64_t element_count(const Shape& shape);
Shape row_major_strides(const Shape& shape);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
/// Rounds towards minus infinity; `b` is positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// Calls `visitor` with a value of the C++ type that `type` names.
template <class Visitor>
auto visit_type(DataType type, const Visitor& visitor) {
  switch (type) {
    case DataType::F16: return visitor(Half{});
    case DataType::F32: return visitor(float{});
    case DataType::F64: return visitor(double{});
    case DataType::I8: return visitor(std::int8_t{});
    case DataType::I16: return visitor(std::int16_t{});
    case DataType::I32: return visitor(std::int32_t{});
    case DataType::I64: return visitor(std::int64_t{});
    case DataType::U8: return visitor(std::uint8_t{});
    case DataType::U16: return visitor(std::uint16_t{});
    case DataType::U32: return visitor(std::uint32_t{});
    case DataType::U64: return visitor(std::uint64_t{});
    case DataType::Bool: break;
  }
  return visitor(bool{});
}

/// A tensor that is still being filled in, through `data`. Its elements start undefined.
struct NewTensor {
  Tensor tensor;
  std::byte* data;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};
NewTensor allocate(DataType type, const Shape& shape);

Tensor make_zeros(DataType type, const Shape& shape);

struct TensorAccess {
  static const std::shared_ptr<const void>& owner(const Tensor& tensor) { return tensor.owner_; }
};

/// `strides` checked against the shape, or none if they say that the elements are dense.
Strides essential_strides(DataType type, const Shape& shape, Strides strides);
/// Writes the elements one after another.
void copy_densely(const TensorView& view, std::byte* destination);
/// The first `rows` of the outermost axis, without a copy.
Tensor first_rows(const Tensor& tensor, int64_t rows);

/// A tensor over the caller's dense memory, without a copy.
Tensor borrow(const TensorView& view);

/// Converts each value to `type`. Throws unless there is one for each element.
Tensor make_tensor(DataType type, const Shape& shape, const std::vector<double>& values);
Tensor make_integer_tensor(DataType type, const Shape& shape, const std::vector<int64_t>& values);

std::vector<double> to_doubles(const TensorView& tensor);
/// Throws for a float tensor.
std::vector<int64_t> to_integers(const TensorView& tensor);

/// The same type, shape and bits.
bool identical(const TensorView& a, const TensorView& b);

/// The shape, if no dimension of it is left to run time.
std::optional<Shape> fixed_shape(const TensorInfo& info);
std::vector<Dimension> to_dimensions(const Shape& shape);
/// Whether `shape` is one that `info` allows.
bool accepts(const TensorInfo& info, const Shape& shape);

}  // namespace ocellus
