#pragma once

#include <filesystem>
#include <functional>

namespace ocellus {

/// While it lives, map_file on this thread first calls `check`, which may throw. A model can name
/// further files at any depth, and this is how a program learns of them all.
class ReadCheck {
 public:
  explicit ReadCheck(std::function<void(const std::filesystem::path&)> check);
  ReadCheck(const ReadCheck&) = delete;
  ReadCheck& operator=(const ReadCheck&) = delete;
  ~ReadCheck();

  void operator()(const std::filesystem::path& path) const { check_(path); }

 private:
  std::function<void(const std::filesystem::path&)> check_;
  const ReadCheck* outer_;
};

}  // namespace ocellus
