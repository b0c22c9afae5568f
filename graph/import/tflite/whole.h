// Exact integer arithmetic in the graph, for rules that must round as LiteRT's kernels do.
#pragma once

#include <algorithm>
#include <cmath>

#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {

/// An i64 tensor of the graph, on which arithmetic adds nodes. Division truncates.
struct Whole {
  Translation* op;
  std::string name;

  Whole with(const char* operation, const Whole& other) const {
    return {op, op->add(operation, {name, other.name})};
  }
  Whole with(const char* operation, int64_t value) const {
    return with(operation, {op, op->constant(make_integer_tensor(DataType::I64, {}, {value}))});
  }
  Whole operator+(const auto& other) const { return with("Add", other); }
  Whole operator-(const auto& other) const { return with("Sub", other); }
  Whole operator*(const auto& other) const { return with("Mul", other); }
  Whole operator/(const auto& other) const { return with("Div", other); }
  Whole at(const Whole& indices, int64_t axis = 0) const {
    return {op, op->add("Gather", {name, indices.name}, {{"axis", axis}})};
  }
  Whole along_rows(const char* reduction) const {
    return {op, op->add(reduction, {name, op->integers({-1})})};
  }
  Whole sign() const { return {op, op->add("Sign", {name})}; }
  Whole clamped(int64_t least, int64_t most) const { return with("Max", least).with("Min", most); }

  /// Divided by 2^`bits`, with ties away from zero.
  Whole shifted_down(int bits) const {
    const int64_t divisor = int64_t{1} << bits;
    return (*this + sign() * (divisor / 2)) / divisor;
  }

  /// Multiplied by a fraction of 31 bits, with ties upwards, and then by a power of 2.
  Whole rescaled(double factor) const {
    require(factor == 0 || (factor > 0x1p-32 && factor < 0x1p15),
            "its scales give a factor of {}, which is out of range", factor);
    int exponent = 0;
    const int64_t fraction = std::llround(std::frexp(factor, &exponent) * 0x1p31);
    const int64_t unit = int64_t{1} << 31;
    const Whole product = *this * (fraction << std::max(exponent, 0));
    const Whole direction = product.sign();
    const Whole high = (product + direction * (unit / 2) - direction.with("Min", 0)) / unit;
    return high.shifted_down(std::max(-exponent, 0));
  }
};

inline float only_scale(const TensorInfo& info) {
  require(info.scale.size() == 1, "'{}' needs one scale", info.name);
  return info.scale[0];
}

inline Whole widen(Translation& op, const std::string& x) {
  return {&op, op.cast(x, DataType::I64)};
}

}  // namespace ocellus::tflite
