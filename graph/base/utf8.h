#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ocellus {

/// Removes the first character of `text`, which is not empty, and gives its code. If that is not
/// valid UTF-8, it removes one byte and gives nothing.
std::optional<char32_t> take_character(std::string_view& text);

bool is_utf8(std::string_view text);

/// With each byte that is not valid UTF-8 written as in "caf\xe9".
std::string with_escapes(std::string_view text);

}  // namespace ocellus
