#pragma once

#include <algorithm>
#include <cstdio>

#include "graph/base/files.h"

namespace ocellus {

/// Bytes in memory, for a C library that reads through callbacks.
class MemoryFile {
 public:
  explicit MemoryFile(Bytes contents) : contents_(contents) {}

  /// From the pointer that such a library hands back.
  static MemoryFile& at(void* pointer) { return *static_cast<MemoryFile*>(pointer); }

  std::int64_t size() const { return std::ssize(contents_); }
  std::int64_t position() const { return position_; }

  /// As fread.
  std::size_t read(void* destination, std::size_t bytes) {
    const Bytes rest = contents_.subspan(position_);
    bytes = std::min(bytes, rest.size());
    std::copy_n(rest.begin(), bytes, static_cast<std::byte*>(destination));
    position_ += static_cast<std::int64_t>(bytes);
    return bytes;
  }

  /// As fseek. False, and no move, for a place outside the bytes.
  bool seek(std::int64_t offset, int origin) {
    const std::int64_t start = origin == SEEK_SET ? 0 : origin == SEEK_CUR ? position_ : size();
    if (offset < -start || offset > size() - start) return false;
    position_ = start + offset;
    return true;
  }

 private:
  Bytes contents_;
  std::int64_t position_ = 0;
};

}  // namespace ocellus
