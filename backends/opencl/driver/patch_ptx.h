// A driver whose binaries are PTX text, but whose compiler does not target all of the device's
// instructions. A program has those in marked comments (helpers/patched_ptx.cl). It is built, its
// binary is patched, and it is built again from that.
#pragma once

#include <string>

namespace ocellus::opencl {

/// With the marked comments made code, the draft's early exits removed, and the target made the
/// device's own.
std::string patch_ptx(std::string ptx);

}  // namespace ocellus::opencl
