// Writing a file whole or not at all. files.h has write_atomically, which most callers want.
#pragma once

#include <filesystem>

namespace ocellus {

/// A temporary file, for another program to fill, that then takes the place of `path` as in
/// write_atomically. It is removed unless it is committed.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::filesystem::path& temporary() const { return temporary_; }
  /// If it cannot take that place, it is kept, and the error names it.
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
};

}  // namespace ocellus
