#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "graph/base/fail.h"

namespace ocellus {

[[noreturn]] inline void fail_with_errno(std::string_view action) {
  fail(ErrorCode::Io, "cannot {}: {}", action, std::generic_category().message(errno));
}

/// An open file.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags, std::string_view action,
             mode_t mode = 0666)
      : number_(::open(path.c_str(), flags | O_CLOEXEC, mode)) {
    if (number_ < 0) fail_with_errno(action);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace ocellus
