#pragma once

#include <cerrno>
#include <system_error>

#include "graph/base/fail.h"
#include "graph/base/system/file.h"

namespace ocellus::os {

[[noreturn]] inline void fail_with_errno(std::string_view action) {
  fail(ErrorCode::Io, "cannot {}: {}", action, std::generic_category().message(errno));
}

inline int descriptor_of(const File& file) { return static_cast<int>(file.handle()); }

/// Of what `open` or `fcntl` has returned.
inline File opened(int descriptor, std::string_view action) {
  if (descriptor < 0) fail_with_errno(action);
  return File(descriptor);
}

}  // namespace ocellus::os
