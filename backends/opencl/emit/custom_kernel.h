#pragma once

#include "backends/opencl/emit/kernel.h"

namespace ocellus::opencl {

constexpr std::string_view kCustomEntryPoint = "ocellus_custom";

/// Of a CustomCall, which no family takes. Its source is a whole program, so that the user's text
/// meets no name or macro of Ocellus's. The entry point takes a buffer for each argument.
///
/// Without a kernel of the user's it has no source, and its sizes are all the call's numbers.
Kernel emit_custom_call(const Work& work);

/// Some compilers pass over the `#line` directives of such a `source`. This applies them to
/// their log.
std::string with_users_lines(std::string log, const std::string& source);

}  // namespace ocellus::opencl
