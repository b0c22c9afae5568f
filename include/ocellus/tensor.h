#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace ocellus {

/// The numbers are stored in model files.
enum class DataType : std::uint8_t { F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool };

/// Extents, outermost first. A scalar has none.
using Shape = std::vector<std::int64_t>;

/// An IEEE 754 binary16 number: the element of an F16 tensor.
struct Half {
  std::uint16_t bits = 0;
};
float to_float(Half value);
/// Rounds to the nearest, ties to even.
Half to_half(double value);

/// "f32", "u8", "bool" and so on.
std::string_view name_of(DataType type);
/// Bytes in one element.
std::size_t size_of(DataType type);

template <class T>
constexpr DataType data_type_of() {
  if constexpr (std::is_same_v<T, Half>) {
    return DataType::F16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DataType::F32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DataType::F64;
  } else if constexpr (std::is_same_v<T, bool>) {
    return DataType::Bool;
  } else {
    static_assert(std::is_integral_v<T>, "not an element type of a tensor");
    constexpr int first = static_cast<int>(std::is_signed_v<T> ? DataType::I8 : DataType::U8);
    return static_cast<DataType>(first + (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4));
  }
}

/// Bytes from one element to the next along each axis. None: dense and row-major.
using Strides = std::vector<std::int64_t>;

/// Elements in memory that the caller keeps alive. A view of a Tensor keeps them alive itself.
///
/// A camera's plane with `pitch` bytes to a row has strides {0, pitch, channels, 1}. Nothing but
/// the elements is read, so the last row needs no padding.
class TensorView {
 public:
  TensorView(DataType type, const void* data, Shape shape, Strides strides = {});
  template <class T>
  TensorView(const T* data, Shape shape, Strides strides = {})
      : TensorView(data_type_of<T>(), data, std::move(shape), std::move(strides)) {}

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  std::size_t size() const { return size_; }
  /// Empty if the elements are dense, whatever strides were given.
  const Strides& strides() const { return strides_; }
  const void* data() const { return data_; }

  /// Throws unless the elements are dense.
  std::span<const std::byte> bytes() const;
  /// Throws also if T is not the tensor's element type.
  template <class T>
  std::span<const T> values() const {
    expect_type(data_type_of<T>());
    return {reinterpret_cast<const T*>(bytes().data()), size_};
  }

 private:
  friend class Tensor;
  friend struct TensorAccess;
  void expect_type(DataType type) const;

  DataType type_;
  Shape shape_;
  Strides strides_;
  std::size_t size_;
  const std::byte* data_;
  std::shared_ptr<const void> owner_;
};

/// A dense, immutable tensor that owns its elements. Copies share them.
class Tensor : public TensorView {
 public:
  /// Copies the elements.
  explicit Tensor(const TensorView& view);
  /// Shares ownership of `data`.
  Tensor(DataType type, std::shared_ptr<const void> data, Shape shape)
      : TensorView(type, data.get(), std::move(shape)) {
    owner_ = std::move(data);
  }
};

/// One extent of a model's input or output: fixed, or bound at run time.
struct Dimension {
  std::optional<std::int64_t> size;
  std::string name;  ///< Of a run-time dimension; may be empty.
};

/// An input or output of a model.
struct TensorInfo {
  std::string name;
  DataType type = DataType::F32;
  std::optional<std::vector<Dimension>> shape;  ///< Absent if even the rank is open.
  std::vector<float> scale;                     ///< Empty unless the tensor is quantised.
  std::vector<std::int64_t> zero_point;
  /// Of an input, if its file says how to normalise a picture for it. On the 0..255 scale.
  std::vector<float> mean;
  std::vector<float> std;
};

/// "[1, 3, 224, 224]"
std::string to_string(const Shape& shape);
/// "f32 [batch, 3, 224, 224]"
std::string to_string(const TensorInfo& info);

}  // namespace ocellus
