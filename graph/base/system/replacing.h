// The steps by which a new file takes the place of another. Errors give the cause alone.
#pragma once

#include <functional>

#include "graph/base/system/file.h"

namespace ocellus::os {

/// The file that `path` leads to through symbolic links. It need not exist.
std::filesystem::path link_target(std::filesystem::path path);

/// Creates `path` with the owner and the permissions of `target`, if that exists. At no moment may
/// more users read it. Throws if `target` may not be replaced.
File create_like(const std::filesystem::path& path, const std::filesystem::path& target);

/// Likewise, and has `fill` write it. Where the file system can, it gets its name only then, so
/// that a kill leaves nothing behind.
void create_whole(const std::filesystem::path& path, const std::filesystem::path& target,
                  const std::function<void(const File&)>& fill);

/// Those who have `target` open go on reading the old file.
void rename_over(const std::filesystem::path& path, const std::filesystem::path& target);

}  // namespace ocellus::os
