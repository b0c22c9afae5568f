#include "graph/base/replacement.h"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstring>
#include <optional>
#include <random>

#include "graph/base/descriptor.h"
#include "graph/base/files.h"

namespace ocellus {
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
void copy_extended_attributes(const std::filesystem::path& from, const Descriptor& to) {
  ::fremovexattr(to.number(), "system.posix_acl_access");  // The folder's default.
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t end = ::listxattr(from.c_str(), names.data(), names.size());
  for (const char* name = names.data(); name - names.data() < end; name += std::strlen(name) + 1) {
    const ssize_t size = ::getxattr(from.c_str(), name, value.data(), value.size());
    if (size >= 0) ::fsetxattr(to.number(), name, value.data(), size, 0);
  }
}

/// Creates a file with the owner, group and permissions of `target`. At no moment may more users
/// read it.
void create_like(std::optional<Descriptor>& file, const std::filesystem::path& path, int flags,
                 const std::filesystem::path& target) {
  const std::optional<struct stat> old = status_of_old(target);
  const int number = file.emplace(path, O_WRONLY | flags, "write", old ? 0600 : 0666).number();
  if (!old) return;
  const bool has_group = ::fchown(number, old->st_uid, old->st_gid) == 0 ||
                         ::fchown(number, static_cast<uid_t>(-1), old->st_gid) == 0;
  copy_extended_attributes(target, *file);
  // Another group gets what everyone had.
  const mode_t others = old->st_mode & S_IRWXO;
  ::fchmod(number, has_group ? old->st_mode & 0777 : (old->st_mode & 0707) | others << 3U);
}

void write_all(const Descriptor& file, const std::vector<Bytes>& pieces, Survives survives) {
  for (Bytes rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = ::write(file.number(), rest.data(), rest.size());
      if (written < 0 && errno != EINTR) fail_with_errno("write");
      if (written > 0) rest = rest.subspan(written);
    }
  }
  // EINVAL: the file system, or the pipe, has no such thing.
  if (survives == Survives::PowerCut && ::fsync(file.number()) != 0 && errno != EINVAL)
    fail_with_errno("write");
}

/// Gives the file its name only once it is whole, so that a kill leaves nothing behind. False where
/// the file system cannot do that.
bool write_unnamed(const std::filesystem::path& path, const std::filesystem::path& target,
                   const std::vector<Bytes>& pieces, Survives survives) {
  std::optional<Descriptor> file;
  try {
    create_like(file, path.has_parent_path() ? path.parent_path() : ".", O_TMPFILE, target);
  } catch (const Error&) {
    return false;
  }
  write_all(*file, pieces, survives);
  return ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file->number()).c_str(), AT_FDCWD,
                  path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

std::filesystem::path temporary_beside(const std::filesystem::path& target) {
  return fmt::format("{}.{:08x}.part", target.string(), std::random_device()());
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

Replacement::Replacement(const std::filesystem::path& path) {
  in_context(path.string(), [&] {
    target_ = link_target(path);
    std::error_code ignored;
    if (is_other(target_, ignored)) fail(ErrorCode::Io, "is not a regular file");
    temporary_ = temporary_beside(target_);
    std::optional<Descriptor> file;
    create_like(file, temporary_, O_CREAT | O_EXCL, target_);
  });
}

Replacement::~Replacement() { ::unlink(temporary_.c_str()); }

void Replacement::commit() {
  if (::rename(temporary_.c_str(), target_.c_str()) != 0)
    fail_with_errno(fmt::format("write {}", target_.string()));
}

void write_atomically(const std::filesystem::path& path, const std::vector<Bytes>& pieces,
                      Survives survives) {
  in_context(path.string(), [&] {
    std::error_code ignored;
    if (std::filesystem::is_other(path, ignored)) {
      // A rename would replace the device or pipe itself.
      write_all(Descriptor(path, O_WRONLY, "write"), pieces, survives);
      return;
    }
    const std::filesystem::path target = link_target(path);
    const std::filesystem::path temporary = temporary_beside(target);
    try {
      if (!write_unnamed(temporary, target, pieces, survives)) {
        std::optional<Descriptor> file;
        create_like(file, temporary, O_CREAT | O_EXCL, target);
        write_all(*file, pieces, survives);
      }
      if (::rename(temporary.c_str(), target.c_str()) != 0) fail_with_errno("write");
    } catch (const Error&) {
      std::filesystem::remove(temporary, ignored);
      throw;
    }
  });
}

}  // namespace ocellus
