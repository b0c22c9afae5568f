#pragma once

#include <string_view>

namespace ocellus {

/// Of the library that is loaded, as "MAJOR.MINOR.PATCH".
std::string_view version();

}  // namespace ocellus
