#include "graph/base/tensors.h"

#include <algorithm>
#include <array>
#include <new>

#include "graph/base/fail.h"
#include "graph/base/text.h"

namespace ocellus {
namespace {

constexpr std::array<std::string_view, kDataTypeCount> kTypeNames = {
    "f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "bool"};

template <class Source>
Tensor convert(DataType type, const Shape& shape, const std::vector<Source>& values) {
  const int64_t count = element_count(shape);
  require(std::ssize(values) == count, "shape {} needs {} values, but has {}", to_string(shape),
          count, values.size());
  const NewTensor result = allocate(type, shape);
  visit_type(type, [&]<class T>(T) {
    std::ranges::transform(values, result.as<T>(), [](Source value) {
      if constexpr (std::is_same_v<T, Half>) {
        return to_half(static_cast<double>(value));
      } else {
        return static_cast<T>(value);
      }
    });
  });
  return result.tensor;
}

template <class Target>
std::vector<Target> widen(const TensorView& tensor) {
  std::vector<Target> result(tensor.size());
  visit_type(tensor.type(), [&]<class T>(T) {
    std::ranges::transform(tensor.values<T>(), result.begin(), [](T value) {
      if constexpr (std::is_same_v<T, Half>) {
        return static_cast<Target>(to_float(value));
      } else {
        return static_cast<Target>(value);
      }
    });
  });
  return result;
}

Tensor copy_of(const TensorView& view) {
  const NewTensor copy = allocate(view.type(), view.shape());
  copy_densely(view, copy.data);
  return copy.tensor;
}

}  // namespace

std::string_view name_of(DataType type) { return kTypeNames.at(static_cast<size_t>(type)); }

size_t size_of(DataType type) {
  return visit_type(type, [](auto element) { return sizeof(element); });
}

std::optional<DataType> parse_data_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) return std::nullopt;
  return static_cast<DataType>(found - kTypeNames.begin());
}

int64_t element_count(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::Unsupported, "rank {} is past the limit of {}", shape.size(), kMaxRank);
  }
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) fail(ErrorCode::InvalidInput, "shape {} is negative", to_string(shape));
    if (extent > kMaxElements / count) {
      fail(ErrorCode::Unsupported, "shape {} is past the limit of {} elements", to_string(shape),
           kMaxElements);
    }
    empty = empty || extent == 0;
    count *= std::max<int64_t>(extent, 1);
  }
  return empty ? 0 : count;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Strides essential_strides(DataType type, const Shape& shape, Strides strides) {
  if (strides.empty()) return strides;
  if (strides.size() != shape.size()) {
    fail(ErrorCode::InvalidInput, "shape {} needs {} strides, but has {}", to_string(shape),
         shape.size(), strides.size());
  }
  if (element_count(shape) == 0) return {};
  const Shape dense = row_major_strides(shape);
  const auto element = static_cast<int64_t>(size_of(type));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis] * element) return strides;
  }
  return {};
}

Tensor make_zeros(DataType type, const Shape& shape) {
  const NewTensor tensor = allocate(type, shape);
  std::fill_n(tensor.data, tensor.tensor.bytes().size(), std::byte{0});
  return tensor.tensor;
}

Tensor first_rows(const Tensor& tensor, int64_t rows) {
  Shape shape = tensor.shape();
  shape[0] = std::clamp<int64_t>(rows, 0, shape[0]);
  return {tensor.type(), {TensorAccess::owner(tensor), tensor.data()}, shape};
}

std::span<const std::byte> TensorView::bytes() const {
  if (!strides_.empty())
    fail(ErrorCode::InvalidInput, "the view has strides: copy it into a Tensor first");
  return {data_, size_ * size_of(type_)};
}

TensorView::TensorView(DataType type, const void* data, Shape shape, Strides strides)
    : type_(type),
      shape_(std::move(shape)),
      strides_(essential_strides(type, shape_, std::move(strides))),
      size_(element_count(shape_)),
      data_(static_cast<const std::byte*>(data)) {
  if (data == nullptr && size_ != 0) {
    fail(ErrorCode::InvalidInput, "a tensor of shape {} has a null pointer", to_string(shape_));
  }
}

void TensorView::expect_type(DataType type) const {
  if (type != type_) {
    fail(ErrorCode::InvalidInput, "the tensor holds {}, not {}", name_of(type_), name_of(type));
  }
}

Tensor::Tensor(const TensorView& view) : Tensor(copy_of(view)) {}

NewTensor allocate(DataType type, const Shape& shape) {
  const size_t bytes = element_count(shape) * size_of(type);
  void* data = ::operator new(bytes, std::nothrow);
  if (data == nullptr) {
    fail(ErrorCode::Device, "out of host memory for {} {}", name_of(type), to_string(shape));
  }
  const std::shared_ptr<void> owner(data, [](void* memory) { ::operator delete(memory); });
  return {Tensor(type, owner, shape), static_cast<std::byte*>(data)};
}

Tensor borrow(const TensorView& view) {
  return {view.type(), {std::shared_ptr<const void>(), view.bytes().data()}, view.shape()};
}

Tensor make_tensor(DataType type, const Shape& shape, const std::vector<double>& values) {
  return convert(type, shape, values);
}

Tensor make_integer_tensor(DataType type, const Shape& shape, const std::vector<int64_t>& values) {
  return convert(type, shape, values);
}

std::vector<double> to_doubles(const TensorView& tensor) { return widen<double>(tensor); }

std::vector<int64_t> to_integers(const TensorView& tensor) {
  require(!is_float(tensor.type()), "expected integers, not {}", name_of(tensor.type()));
  return widen<int64_t>(tensor);
}

bool identical(const TensorView& a, const TensorView& b) {
  return a.type() == b.type() && a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

std::optional<Shape> fixed_shape(const TensorInfo& info) {
  if (!info.shape) return std::nullopt;
  Shape shape;
  for (const Dimension& dimension : *info.shape) {
    if (!dimension.size) return std::nullopt;
    shape.push_back(*dimension.size);
  }
  return shape;
}

std::vector<Dimension> to_dimensions(const Shape& shape) {
  std::vector<Dimension> dimensions;
  for (const int64_t extent : shape) dimensions.push_back({extent, {}});
  return dimensions;
}

bool accepts(const TensorInfo& info, const Shape& shape) {
  return !info.shape || std::ranges::equal(*info.shape, shape, [](const Dimension& d, int64_t n) {
    return d.size.value_or(n) == n;
  });
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) extents.push_back(std::to_string(extent));
  return "[" + join(extents) + "]";
}

std::string to_string(const TensorInfo& info) {
  if (!info.shape) return fmt::format("{} of any shape", name_of(info.type));
  std::vector<std::string> extents;
  for (const auto& [size, name] : *info.shape) {
    const std::string open = name.empty() ? "?" : name;
    extents.push_back(size ? std::to_string(*size) : open);
  }
  return fmt::format("{} [{}]", name_of(info.type), join(extents));
}

}  // namespace ocellus
