#pragma once

#include <functional>
#include <optional>
#include <string>

#include "graph/base/files.h"
#include "graph/base/system/file.h"

namespace ocellus::media {

/// The bytes of a file, a pipe, standard input or memory. Errors give the cause alone.
class ByteStream {
 public:
  /// "-" is standard input. It does not wait for a pipe's writer. `check_open` is called again and
  /// again while a pipe is silent, and throws to end the wait.
  ByteStream(const std::string& path, std::function<void()> check_open);
  explicit ByteStream(Bytes contents) : memory_(contents), size_(std::ssize(contents)) {}
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  /// A pipe has none.
  std::optional<std::int64_t> size() const { return size_; }
  std::int64_t position() const { return position_; }
  /// Not for a pipe.
  void seek(std::int64_t position);
  /// The next bytes, which stay to be read. Fewer only at the end.
  std::string_view peek(size_t bytes);
  /// Waits for at least one byte. 0 at the end.
  size_t read_some(std::span<std::byte> destination);
  /// Fewer than were asked for only at the end.
  size_t read(std::span<std::byte> destination);
  /// Likewise, but not for a pipe. Any number of threads may call it at once.
  size_t read_at(std::int64_t position, std::span<std::byte> destination) const;

 private:
  /// What follows the bytes that were peeked at.
  size_t fetch(std::span<std::byte> destination);

  os::File file_;
  Bytes memory_;
  std::function<void()> check_open_;
  std::optional<std::int64_t> size_;
  std::int64_t origin_ = 0;  ///< Standard input may stand in the middle of a file.
  std::int64_t position_ = 0;
  std::string peeked_;
};

}  // namespace ocellus::media
