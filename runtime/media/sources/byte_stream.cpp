#include "runtime/media/sources/byte_stream.h"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "graph/base/descriptor.h"

namespace ocellus::media {

ByteStream::ByteStream(const std::string& path, std::function<void()> check_open)
    : descriptor_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
      check_open_(std::move(check_open)) {
  if (descriptor_ < 0) fail_with_errno("open the file");
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return;
  origin_ = lseek(descriptor_, 0, SEEK_CUR);
  size_ = status.st_size - origin_;
}

ByteStream::~ByteStream() {
  if (descriptor_ >= 0) close(descriptor_);
}

void ByteStream::seek(std::int64_t position) {
  position_ = position;
  peeked_.clear();
}

std::string_view ByteStream::peek(size_t bytes) {
  while (peeked_.size() < bytes) {
    std::array<char, 128> piece{};
    const size_t count = fetch(std::as_writable_bytes(std::span(piece)));
    if (count == 0) break;
    peeked_.append(piece.data(), count);
  }
  return std::string_view(peeked_).substr(0, bytes);
}

size_t ByteStream::read_some(std::span<std::byte> destination) {
  const size_t count = peeked_.empty() ? fetch(destination)
                                       : peeked_.copy(reinterpret_cast<char*>(destination.data()),
                                                      destination.size());
  peeked_.erase(0, count);
  position_ += static_cast<std::int64_t>(count);
  return count;
}

size_t ByteStream::read(std::span<std::byte> destination) {
  size_t count = 0;
  for (size_t part = 1; part > 0 && count < destination.size(); count += part)
    part = read_some(destination.subspan(count));
  return count;
}

size_t ByteStream::read_at(std::int64_t position, std::span<std::byte> destination) const {
  if (descriptor_ < 0) {
    const Bytes rest = memory_.subspan(std::min<size_t>(position, memory_.size()));
    const size_t count = std::min(rest.size(), destination.size());
    std::ranges::copy(rest.first(count), destination.begin());
    return count;
  }
  size_t count = 0;
  for (ssize_t part = 1; part > 0 && count < destination.size(); count += part) {
    part = TEMP_FAILURE_RETRY(pread(descriptor_, destination.data() + count,
                                    destination.size() - count, origin_ + position + count));
    if (part < 0) fail_with_errno("read");
  }
  return count;
}

size_t ByteStream::fetch(std::span<std::byte> destination) {
  if (size_) return read_at(position_ + std::ssize(peeked_), destination);
  constexpr int kMillisecondsBetweenChecks = 20;
  while (true) {
    check_open_();
    // Until its first writer comes, a named pipe reads as ended, but does not poll so.
    pollfd watched{descriptor_, POLLIN, 0};
    if (poll(&watched, 1, kMillisecondsBetweenChecks) <= 0) continue;
    const ssize_t count = ::read(descriptor_, destination.data(), destination.size());
    if (count >= 0) return count;
    if (errno != EAGAIN && errno != EINTR) fail_with_errno("read");
  }
}

}  // namespace ocellus::media
