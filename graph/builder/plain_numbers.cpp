#include "graph/builder/plain_numbers.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

/// Inputs of some operators, by their positions.
struct Places {
  std::vector<std::string_view> operators;
  std::vector<size_t> positions;  ///< Empty for all.

  bool hold(const Node& node, size_t position) const {
    return std::ranges::count(operators, node.op) > 0 &&
           (positions.empty() || std::ranges::count(positions, position) > 0);
  }
};

/// Whether the inputs at `a` and `b` must have one type.
bool share_a_type(const Node& node, const Operator& op, size_t a, size_t b) {
  // Every function of two tensors, element by element, has this attribute of old opsets.
  if (std::ranges::count(op.attributes, "broadcast", &AttributeRule::name) > 0) return true;
  const std::vector<Places> groups = {
      {{"Sum", "Min", "Max", "Mean", "Clip", "PRelu", "Concat", "Range", "MatMul", "Einsum"}, {}},
      {{"Where"}, {1, 2}},
      {{"Pad", "Scatter", "ScatterElements", "ScatterND", "DequantizeLinear"}, {0, 2}}};
  return std::ranges::any_of(
      groups, [&](const Places& group) { return group.hold(node, a) && group.hold(node, b); });
}

bool takes_whole_numbers(const Node& node, const Operator& op, size_t position) {
  const std::vector<Places> scales = {{{"Resize"}, {1, 2}}, {{"Upsample", "Dropout"}, {1}}};
  const std::vector<Places> indices = {
      {{"Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND", "Trilu",
        "ReverseSequence", "MaxUnpool", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"},
       {1}},
      {{"CropResize", "WarpAffine", "RoiAlign", "NonMaxSuppression", "TensorScatter"}, {2}},
      {{"OneHot", "Gather", "Constant", "Identity", "Cast", "Expand", "Reshape", "Tile"}, {0}}};
  const auto is_here = [&](const Places& each) { return each.hold(node, position); };
  return std::ranges::any_of(indices, is_here) ||
         (decides_shape(node, op, position) && std::ranges::none_of(scales, is_here));
}

/// Wide enough for every element type's values, on x86-64 and on AArch64.
template <class T>
long double widened(T number) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_float(number);
  } else {
    return static_cast<long double>(number);
  }
}

template <class T>
std::optional<T> narrowed(long double number, bool may_vanish) {
  if constexpr (std::is_integral_v<T>) {
    const bool fits = number == std::floor(number) && number >= std::numeric_limits<T>::min() &&
                      number <= std::numeric_limits<T>::max();
    return fits ? std::optional(static_cast<T>(number)) : std::nullopt;
  } else {
    T rounded;
    if constexpr (std::is_same_v<T, Half>) {
      rounded = to_half(static_cast<double>(number));
    } else {
      rounded = static_cast<T>(number);
    }
    const bool fits = std::isfinite(widened(rounded)) == std::isfinite(number) &&
                      (may_vanish || widened(rounded) != 0 || number == 0);
    return fits ? std::optional(rounded) : std::nullopt;
  }
}

}  // namespace

Tensor convert_exactly(const Tensor& numbers, DataType type) {
  if (numbers.type() == type) return numbers;
  const auto element = visit_type(numbers.type(), [&]<class T>(T) {
    return std::function([all = numbers.values<T>()](size_t i) { return widened(all[i]); });
  });
  const NewTensor result = allocate(type, numbers.shape());
  visit_type(type, [&]<class T>(T) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      const long double number = element(i);
      const std::optional<T> own = narrowed<T>(number, numbers.size() > 1);
      if (!own) {
        fail(ErrorCode::InvalidModel, "{} does not fit in {}",
             is_float(numbers.type()) ? fmt::format("{}", static_cast<double>(number))
                                      : fmt::format("{:.0f}", number),
             name_of(type));
      }
      result.as<T>()[i] = *own;
    }
  });
  return result.tensor;
}

DataType natural_type(const Tensor& numbers) {
  if (numbers.size() == 0) return DataType::I64;
  if (is_float(numbers.type())) return DataType::F32;
  const bool fits_signed = numbers.type() == DataType::U64 &&
                           std::ranges::max(numbers.values<std::uint64_t>()) <= INT64_MAX;
  return fits_signed ? DataType::I64 : numbers.type();
}

bool decides_shape(const Node& node, const Operator& op, size_t position) {
  return std::ranges::any_of(op.host_inputs, [&](int each) {
    return (each < 0 ? node.inputs.size() + each : each) == position;
  });
}

DataType type_in_place(const Tensor& numbers, const Node& node, const Operator& op, size_t position,
                       const std::vector<std::optional<Facts>>& others, bool has_real) {
  bool is_shared = false;
  bool is_unknown = false;
  for (size_t i = 0; i < others.size(); ++i) {
    if (!share_a_type(node, op, position, i)) continue;
    if (others[i] && others[i]->type) return *others[i]->type;
    is_shared = true;
    is_unknown = is_unknown || others[i];
  }
  require(!is_unknown,
          "only a run can tell the tensor's type, so give the number one, or Cast the tensor");
  const DataType natural = natural_type(numbers);
  if (is_shared && has_real) return DataType::F32;
  if (is_shared || natural == DataType::Bool || takes_whole_numbers(node, op, position))
    return natural;
  const std::optional<DataType> first = others[0] ? others[0]->type : std::nullopt;
  // Regions and scales are f32 whatever the image is.
  const bool follows = first && is_float(*first) && !decides_shape(node, op, position) &&
                       !Places{{"CropResize", "WarpAffine"}, {}}.hold(node, position);
  return follows ? *first : DataType::F32;
}

}  // namespace ocellus
