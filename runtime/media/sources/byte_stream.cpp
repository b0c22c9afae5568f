#include "runtime/media/sources/byte_stream.h"

#include <algorithm>
#include <array>

namespace ocellus::media {

ByteStream::ByteStream(const std::string& path, std::function<void()> check_open)
    : file_(path == "-" ? os::File::standard_input()
                        : os::File::open_to_read(path, "open the file")),
      check_open_(std::move(check_open)) {
  const os::File::Status status = file_.status();
  if (status.kind != os::File::Kind::Regular) return;
  origin_ = file_.position();
  size_ = status.size - origin_;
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
  if (file_.is_open()) return file_.read_at(origin_ + position, destination);
  const Bytes rest = memory_.subspan(std::min<size_t>(position, memory_.size()));
  const size_t count = std::min(rest.size(), destination.size());
  std::ranges::copy(rest.first(count), destination.begin());
  return count;
}

size_t ByteStream::fetch(std::span<std::byte> destination) {
  if (size_) return read_at(position_ + std::ssize(peeked_), destination);
  constexpr std::chrono::milliseconds kBetweenChecks{20};
  while (true) {
    check_open_();
    if (const auto count = file_.read_within(kBetweenChecks, destination)) return *count;
  }
}

}  // namespace ocellus::media
