#include "graph/base/files.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "graph/base/fail.h"
#include "graph/base/read_check.h"
#include "graph/base/snapshot.h"

namespace ocellus {
namespace {

thread_local const ReadCheck* read_check = nullptr;

}  // namespace

ReadCheck::ReadCheck(std::function<void(const std::filesystem::path&)> check)
    : check_(std::move(check)), outer_(std::exchange(read_check, this)) {}

ReadCheck::~ReadCheck() { read_check = outer_; }

MappedFile map_file(const std::filesystem::path& path) {
  if (read_check != nullptr) (*read_check)(path);
  os::File file = os::File::open_to_read(path, "open");
  const os::File::Kind kind = file.status().kind;
  if (kind == os::File::Kind::Folder) fail(ErrorCode::Io, "is a folder, not a file");
  if (kind != os::File::Kind::Regular) fail(ErrorCode::Io, "is not a regular file");
  return take_snapshot(std::move(file));
}

MappedFile copy_to_memory(Bytes contents) {
  constexpr std::align_val_t kAlignment{64};
  auto* memory = static_cast<std::byte*>(::operator new(contents.size(), kAlignment));
  std::ranges::copy(contents, memory);
  return {std::shared_ptr<void>(memory, [](void* own) { ::operator delete(own, kAlignment); }),
          {memory, contents.size()}};
}

std::string lower_case_extension(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace ocellus
