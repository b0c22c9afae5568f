#pragma once

#include <map>
#include <string>

#include "graph/base/files.h"

namespace ocellus::testing {

/// Reads the bytes, and takes a model on through validation, planning and code generation. False if
/// they are refused with an Error; anything else that goes wrong is a fault.
using FuzzTarget = bool (*)(Bytes contents);

/// By the extension of what they read.
const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace ocellus::testing
