#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>

#include "graph/base/system/linux/descriptors.h"

namespace ocellus::os {

File File::open_to_read(const std::filesystem::path& path, std::string_view action) {
  return opened(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), action);
}

File File::open_to_write(const std::filesystem::path& path) {
  return opened(::open(path.c_str(), O_WRONLY | O_CLOEXEC), "write");
}

File File::standard_input() {
  return opened(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "open the file");
}

File::~File() {
  if (is_open()) ::close(descriptor_of(*this));
}

File::Status File::status() const {
  struct stat status{};
  if (::fstat(descriptor_of(*this), &status) != 0) fail_with_errno("read");
  if (!S_ISREG(status.st_mode)) return {S_ISDIR(status.st_mode) ? Kind::Folder : Kind::Stream};
  // Seconds that are far from ours wrap around, and still tell two times apart.
  const std::uint64_t written =
      static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec;
  return {Kind::Regular, status.st_size, static_cast<std::int64_t>(written)};
}

std::int64_t File::position() const { return ::lseek(descriptor_of(*this), 0, SEEK_CUR); }

std::size_t File::read_at(std::int64_t position, std::span<std::byte> destination) const {
  std::size_t count = 0;
  for (ssize_t part = 1; part > 0 && count < destination.size(); count += part) {
    part = TEMP_FAILURE_RETRY(::pread(descriptor_of(*this), destination.data() + count,
                                      destination.size() - count, position + count));
    if (part < 0) fail_with_errno("read");
  }
  return count;
}

std::optional<std::size_t> File::read_within(std::chrono::milliseconds patience,
                                             std::span<std::byte> destination) const {
  // Until its first writer comes, a named pipe reads as ended, but does not poll so.
  pollfd watched{descriptor_of(*this), POLLIN, 0};
  if (::poll(&watched, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  const ssize_t count = ::read(descriptor_of(*this), destination.data(), destination.size());
  if (count >= 0) return count;
  if (errno != EAGAIN && errno != EINTR) fail_with_errno("read");
  return std::nullopt;
}

void File::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_of(*this), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno("write");
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void File::flush_to_disk() const {
  // EINVAL: the file system, or the pipe, has no such thing.
  if (::fsync(descriptor_of(*this)) != 0 && errno != EINVAL) fail_with_errno("write");
}

std::optional<FileIdentity> identity_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

std::optional<FileIdentity> identity_of_standard_input() { return identity_of("/dev/stdin"); }

bool is_stream(const std::filesystem::path& path) {
  std::error_code missing;
  return is_other(path, missing);
}

bool is_link(const std::filesystem::path& path) {
  std::error_code missing;
  return is_symlink(path, missing);
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code error;
  return weakly_canonical(absolute(path, error), error);
}

void remove_if_empty(const std::filesystem::path& folder) { ::rmdir(folder.c_str()); }

bool may_anyone_write(const std::filesystem::path& folder) {
  struct stat status{};
  return ::stat(folder.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0;
}

std::error_code check_writable(const std::filesystem::path& folder) {
  return {::access(folder.c_str(), W_OK) != 0 ? errno : 0, std::generic_category()};
}

bool forbids_code(const std::filesystem::path& folder) {
  struct statvfs mount{};
  return ::statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

bool comes_before_by_number(const std::filesystem::path& a, const std::filesystem::path& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

bool is_terminal(std::FILE* file) { return ::isatty(::fileno(file)) != 0; }

}  // namespace ocellus::os
