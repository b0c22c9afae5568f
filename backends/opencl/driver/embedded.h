// What cmake/embed.cmake takes from the sources into the library.
#pragma once

#include <string_view>

namespace ocellus::opencl {

/// The text of a .cl file, by its path from backends/opencl.
std::string_view embedded_file(std::string_view path);

/// A hash of every source that has a part in making a plan. It is the same in each program and
/// library that is built from them, so that one can fill a cache for another.
std::string_view build_hash();

}  // namespace ocellus::opencl
