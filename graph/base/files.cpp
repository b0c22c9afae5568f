#include "graph/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <optional>
#include <random>
#include <system_error>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail(ErrorCode::Io, "cannot {}: {}", action, std::generic_category().message(errno));
}

class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags, std::string_view action)
      : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ < 0) fail_with_errno(action);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

struct Unmap {
  std::size_t size;
  void operator()(void* memory) const { ::munmap(memory, size); }
};

void write_all(const Descriptor& file, const std::vector<Bytes>& pieces, Survives survives) {
  for (Bytes rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = ::write(file.number(), rest.data(), rest.size());
      if (written < 0 && errno != EINTR) fail_with_errno("write");
      if (written > 0) rest = rest.subspan(written);
    }
  }
  // EINVAL: the file system, or the pipe, has no such thing.
  if (survives == Survives::PowerCut && ::fsync(file.number()) != 0 && errno != EINVAL)
    fail_with_errno("write");
}

/// Gives the file its name only once it is whole, so that a kill leaves nothing behind. False where
/// the file system cannot do that.
bool write_unnamed(const std::filesystem::path& path, const std::vector<Bytes>& pieces,
                   Survives survives) {
  std::optional<Descriptor> file;
  try {
    file.emplace(path.has_parent_path() ? path.parent_path() : ".", O_WRONLY | O_TMPFILE, "write");
  } catch (const Error&) {
    return false;
  }
  write_all(*file, pieces, survives);
  return ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file->number()).c_str(), AT_FDCWD,
                  path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

MappedFile map_file(const std::filesystem::path& path) {
  const Descriptor file(path, O_RDONLY | O_NONBLOCK, "open");
  struct stat status{};
  if (::fstat(file.number(), &status) != 0) fail_with_errno("read");
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::Io, "is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::Io, "is not a regular file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (data == MAP_FAILED) fail_with_errno("read");
  return {std::shared_ptr<void>(data, Unmap{size}), {static_cast<const std::byte*>(data), size}};
}

MappedFile copy_to_memory(Bytes contents) {
  constexpr std::align_val_t kAlignment{64};
  auto* memory = static_cast<std::byte*>(::operator new(contents.size(), kAlignment));
  std::ranges::copy(contents, memory);
  return {std::shared_ptr<void>(memory, [](void* own) { ::operator delete(own, kAlignment); }),
          {memory, contents.size()}};
}

void release_pages(const std::shared_ptr<const void>& owner, Bytes part) {
  if (std::get_deleter<Unmap>(owner) == nullptr) return;
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const std::uintptr_t lead = reinterpret_cast<std::uintptr_t>(part.data()) % page;
  ::madvise(const_cast<std::byte*>(part.data()) - lead, part.size() + lead, MADV_DONTNEED);
}

void prefer_large_pages(std::byte* memory, std::size_t bytes) {
  constexpr std::size_t kLargePage = 2 << 20;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory) % kLargePage;
  if (bytes >= lead + kLargePage)
    ::madvise(memory + lead, (bytes - lead) / kLargePage * kLargePage, MADV_HUGEPAGE);
}

void write_atomically(const std::filesystem::path& path, const std::vector<Bytes>& pieces,
                      Survives survives) {
  in_context(path.string(), [&] {
    std::error_code ignored;
    if (std::filesystem::is_other(path, ignored)) {
      // A rename would replace the device or pipe itself.
      write_all(Descriptor(path, O_WRONLY, "write"), pieces, survives);
      return;
    }
    const std::filesystem::path temporary =
        fmt::format("{}.{:08x}.part", path.string(), std::random_device()());
    try {
      if (!write_unnamed(temporary, pieces, survives))
        write_all(Descriptor(temporary, O_WRONLY | O_CREAT | O_EXCL, "write"), pieces, survives);
      if (::rename(temporary.c_str(), path.c_str()) != 0) fail_with_errno("write");
    } catch (const Error&) {
      std::filesystem::remove(temporary, ignored);
      throw;
    }
  });
}

std::string lower_case_extension(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace ocellus
