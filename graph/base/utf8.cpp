#include "graph/base/utf8.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace ocellus {

std::optional<char32_t> take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = lead < 0x80 ? 1 : std::countl_one(lead);
  bool is_valid = lead < 0x80 || (length >= 2 && length <= std::min<size_t>(4, text.size()));
  char32_t code = lead < 0x80 ? lead : lead & (0xffU >> length);
  for (size_t i = 1; is_valid && i < length; ++i) {
    is_valid = std::countl_one(static_cast<unsigned char>(text[i])) == 1;
    code = code * 64 + static_cast<unsigned char>(text[i]) % 64;
  }
  // For each length, the first character that has no shorter spelling.
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  is_valid =
      is_valid && code >= kLeast.at(length) && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  text.remove_prefix(is_valid ? length : 1);
  return is_valid ? std::optional(code) : std::nullopt;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text)) return false;
  }
  return true;
}

std::string with_escapes(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view start = text;
    if (take_character(text)) {
      shown += start.substr(0, start.size() - text.size());
    } else {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(start[0]));
    }
  }
  return shown;
}

}  // namespace ocellus
