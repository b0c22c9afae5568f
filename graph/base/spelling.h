// For messages about a name that may be a slip of the pen.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ocellus {

/// Levenshtein's, without regard to the case of ASCII letters.
std::size_t edit_distance(std::string_view a, std::string_view b);

/// "; did you mean 'Relu'?", or nothing if none of `known` is near.
std::string suggestion(std::string_view name, const std::vector<std::string_view>& known);

}  // namespace ocellus
