#include "graph/base/files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <utility>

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
  auto file = std::make_unique<Descriptor>(path, O_RDONLY | O_NONBLOCK, "open");
  struct stat status{};
  if (::fstat(file->number(), &status) != 0) fail_with_errno("read");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::Io, "is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::Io, "is not a regular file");
  return take_snapshot(std::move(file));
}

MappedFile copy_to_memory(Bytes contents) {
  constexpr std::align_val_t kAlignment{64};
  auto* memory = static_cast<std::byte*>(::operator new(contents.size(), kAlignment));
  std::ranges::copy(contents, memory);
  return {std::shared_ptr<void>(memory, [](void* own) { ::operator delete(own, kAlignment); }),
          {memory, contents.size()}};
}

void prefer_large_pages(std::byte* memory, std::size_t bytes) {
  constexpr std::size_t kLargePage = 2 << 20;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory) % kLargePage;
  if (bytes >= lead + kLargePage)
    ::madvise(memory + lead, (bytes - lead) / kLargePage * kLargePage, MADV_HUGEPAGE);
}

std::string lower_case_extension(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace ocellus
