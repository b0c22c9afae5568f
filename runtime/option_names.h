// The words for options on the command line and in the bindings, in their enums' order.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "graph/base/fail.h"
#include "graph/base/text.h"

namespace ocellus {

constexpr std::array<std::string_view, 3> kPrecisionNames = {"fp32", "fp16", "fp16-fast"};

template <class Enum, size_t Count>
std::optional<Enum> enum_named(const std::array<std::string_view, Count>& names,
                               std::string_view name) {
  for (size_t i = 0; i < Count; ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <class Enum, size_t Count>
std::string name_in(const std::array<std::string_view, Count>& names, Enum value) {
  return std::string(names.at(static_cast<size_t>(value)));
}

/// The enumerator that `name` stands for, as the value of the option `what`.
template <class Enum, size_t Count>
Enum choose(std::string_view what, const std::array<std::string_view, Count>& names,
            const std::string& name) {
  if (const auto value = enum_named<Enum>(names, name)) return *value;
  fail(ErrorCode::InvalidInput, "{} must be one of {}, not '{}'", what, join(names), name);
}

}  // namespace ocellus
