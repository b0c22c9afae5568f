// The words for a session's options on the command line and in Python, in their enums' order.
#pragma once

#include <array>
#include <string_view>

namespace ocellus {

constexpr std::array<std::string_view, 3> kPrecisionNames = {"fp32", "fp16", "fp16-fast"};
constexpr std::array<std::string_view, 3> kSelfCheckNames = {"auto", "always", "never"};

}  // namespace ocellus
