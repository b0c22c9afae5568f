#pragma once

#include <optional>

#include "graph/files.h"
#include "graph/hash.h"

namespace ocellus::opencl {

/// Compiled programs on disk, one file for each. The cache never fails a run: what cannot be read
/// is a miss, and what cannot be written is logged.
class ProgramCache {
 public:
  /// As SessionOptions::cache_dir describes.
  explicit ProgramCache(const std::optional<std::filesystem::path>& folder);

  bool is_enabled() const { return !folder_.empty(); }
  /// Empty unless the entry is whole and was stored under this key.
  std::vector<unsigned char> find(Hash key) const;
  void store(Hash key, Bytes binary) const;

 private:
  std::filesystem::path path_of(Hash key) const;

  std::filesystem::path folder_;
};

}  // namespace ocellus::opencl
