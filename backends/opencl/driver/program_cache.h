#pragma once

#include <optional>

#include "graph/base/files.h"
#include "graph/base/hash.h"

namespace ocellus::opencl {

/// Compiled programs and tuned schedules on disk, one file for each. The cache never fails a run:
/// what cannot be read is a miss, and what cannot be written is logged.
class ProgramCache {
 public:
  /// As SessionOptions::cache_dir describes.
  ProgramCache(const std::optional<std::filesystem::path>& folder, std::int64_t limit_bytes);

  bool is_enabled() const { return !folder_.empty(); }
  /// Empty unless the entry is whole and was stored under this key.
  std::vector<unsigned char> find(Hash key) const;
  void store(Hash key, Bytes binary) const;

 private:
  std::filesystem::path path_of(Hash key) const;

  void evict(const std::filesystem::path& spared) const;

  std::filesystem::path folder_;
  std::int64_t limit_bytes_;
};

}  // namespace ocellus::opencl
