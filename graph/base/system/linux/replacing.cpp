#include "graph/base/system/replacing.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <optional>

#include "graph/base/system/linux/descriptors.h"

namespace ocellus::os {
namespace {

/// Of the file that is to be replaced, if there is one.
std::optional<struct stat> status_of_old(const std::filesystem::path& target) {
  struct stat status{};
  if (::stat(target.c_str(), &status) != 0) return std::nullopt;
  // A rename asks only the folder's leave.
  if ((status.st_mode & 0222) == 0 && ::access(target.c_str(), W_OK) != 0) fail_with_errno("write");
  return status;
}

/// Access control lists are among them. Those that need privileges may be refused.
void copy_extended_attributes(const std::filesystem::path& from, int to) {
  ::fremovexattr(to, "system.posix_acl_access");  // The folder's default.
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t end = ::listxattr(from.c_str(), names.data(), names.size());
  for (const char* name = names.data(); name - names.data() < end; name += std::strlen(name) + 1) {
    const ssize_t size = ::getxattr(from.c_str(), name, value.data(), value.size());
    if (size >= 0) ::fsetxattr(to, name, value.data(), size, 0);
  }
}

File open_like(const std::filesystem::path& path, int flags, const std::filesystem::path& target) {
  const std::optional<struct stat> old = status_of_old(target);
  const int number = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, old ? 0600 : 0666);
  File file = opened(number, "write");
  if (!old) return file;
  const bool has_group = ::fchown(number, old->st_uid, old->st_gid) == 0 ||
                         ::fchown(number, static_cast<uid_t>(-1), old->st_gid) == 0;
  copy_extended_attributes(target, number);
  // Another group gets what everyone had.
  const mode_t others = old->st_mode & S_IRWXO;
  ::fchmod(number, has_group ? old->st_mode & 0777 : (old->st_mode & 0707) | others << 3U);
  return file;
}

/// False where the file system cannot do that.
bool write_unnamed(const std::filesystem::path& path, const std::filesystem::path& target,
                   const std::function<void(const File&)>& fill) {
  File file;
  try {
    file = open_like(path.has_parent_path() ? path.parent_path() : ".", O_TMPFILE, target);
  } catch (const Error&) {
    return false;
  }
  fill(file);
  return ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file.handle()).c_str(), AT_FDCWD,
                  path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

std::filesystem::path link_target(std::filesystem::path path) {
  std::error_code error;
  while (is_symlink(path, error)) {
    // The kernel refuses a loop, and a stranger's link in a folder such as /tmp.
    if (::access(path.c_str(), F_OK) != 0 && errno != ENOENT) fail_with_errno("write");
    path = path.parent_path() / read_symlink(path, error);
  }
  return path;
}

File create_like(const std::filesystem::path& path, const std::filesystem::path& target) {
  return open_like(path, O_CREAT | O_EXCL, target);
}

void create_whole(const std::filesystem::path& path, const std::filesystem::path& target,
                  const std::function<void(const File&)>& fill) {
  if (!write_unnamed(path, target, fill)) fill(create_like(path, target));
}

void rename_over(const std::filesystem::path& path, const std::filesystem::path& target) {
  if (::rename(path.c_str(), target.c_str()) != 0) fail_with_errno("write");
}

}  // namespace ocellus::os
