#include "graph/base/replacement.h"

#include <random>

#include "graph/base/fail.h"
#include "graph/base/files.h"
#include "graph/base/system/replacing.h"

namespace ocellus {
namespace {

std::filesystem::path temporary_beside(std::filesystem::path target) {
  return target += fmt::format(".{:08x}.part", std::random_device()());
}

}  // namespace

Replacement::Replacement(const std::filesystem::path& path) {
  in_context(path.string(), [&] {
    target_ = os::link_target(path);
    if (os::is_stream(target_)) fail(ErrorCode::Io, "is not a regular file");
    temporary_ = temporary_beside(target_);
    os::create_like(temporary_, target_);
  });
}

Replacement::~Replacement() {
  std::error_code ignored;
  std::filesystem::remove(temporary_, ignored);
}

void Replacement::commit() {
  const std::filesystem::path whole = std::exchange(temporary_, {});
  try {
    os::rename_over(whole, target_);
  } catch (const Error& error) {
    const std::string kept =
        os::identity_of(whole) ? fmt::format(". The new file is {}", whole.string()) : "";
    fail(error.code(), "{}: {}{}", target_.string(), error.what(), kept);
  }
}

void write_atomically(const std::filesystem::path& path, const std::vector<Bytes>& pieces,
                      Survives survives) {
  const auto fill = [&](const os::File& file) {
    for (const Bytes piece : pieces) file.write(piece);
    if (survives == Survives::PowerCut) file.flush_to_disk();
  };
  in_context(path.string(), [&] {
    // A rename would replace the device or pipe itself.
    if (os::is_stream(path)) return fill(os::File::open_to_write(path));
    const std::filesystem::path target = os::link_target(path);
    const std::filesystem::path temporary = temporary_beside(target);
    try {
      os::create_whole(temporary, target, fill);
      os::rename_over(temporary, target);
    } catch (const Error&) {
      std::error_code ignored;
      std::filesystem::remove(temporary, ignored);
      throw;
    }
  });
}

}  // namespace ocellus
