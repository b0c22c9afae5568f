#include "backends/opencl/driver/disk_cache.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <fstream>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/environment.h"
#include "graph/base/system/file.h"

namespace ocellus::opencl {
namespace {

namespace fs = std::filesystem;

/// In the order of EntryKind.
constexpr std::array<std::string_view, 6> kExtensions = {".program",  ".plan",  ".tensor",
                                                         ".schedule", ".probe", ".note"};

/// Precedes the contents. Drivers trust a binary and Ocellus a plan, so each is checked first.
struct EntryHeader {
  Hash key;
  Hash checksum;
};

fs::path default_folder() {
  const fs::path base = os::cache_folder();
  return base.empty() ? base : base / "ocellus";
}

}  // namespace

DiskCache::DiskCache(const std::optional<fs::path>& folder, std::int64_t limit_bytes)
    : folder_(folder ? *folder : default_folder()), limit_bytes_(limit_bytes) {
  // An entry is code that this process will run.
  if (os::may_anyone_write(folder_)) {
    log_warning(fmt::format("{} is not used as a cache: anyone may write to it", folder_.string()));
    folder_.clear();
  }
}

fs::path DiskCache::path_of(EntryKind kind, Hash key) const {
  return folder_ / fmt::format("{:016x}{:016x}{}", key.high, key.low,
                               kExtensions.at(static_cast<size_t>(kind)));
}

std::vector<unsigned char> DiskCache::find(EntryKind kind, Hash key) const {
  const fs::path path = path_of(kind, key);
  std::error_code missing;
  const auto size = is_enabled() ? fs::file_size(path, missing) : 0;
  if (missing || size <= sizeof(EntryHeader)) return {};
  // Read, not mapped: a mapping would fault if the file were cut short meanwhile.
  std::ifstream file(path, std::ios::binary);
  EntryHeader header;
  std::vector<unsigned char> contents(size - sizeof header);
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  file.read(reinterpret_cast<char*>(contents.data()), std::ssize(contents));
  if (file && header.key == key &&
      header.checksum == hash_bytes(std::as_bytes(std::span(contents)))) {
    fs::last_write_time(path, fs::file_time_type::clock::now(), missing);
    return contents;
  }
  log_warning(fmt::format("{} is damaged, and will be rebuilt", path.string()));
  return {};
}

/// Touches only files with the names of entries, since the folder may hold others.
void DiskCache::evict(const fs::path& spared) const {
  struct File {
    fs::file_time_type used;
    std::int64_t bytes;
    fs::path path;
  };
  std::vector<File> entries;
  std::int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename().string();
    const auto follows_key = [&](std::string_view extension) { return name.find(extension) == 32; };
    const auto* extension = std::ranges::find_if(kExtensions, follows_key);
    if (name.find_first_not_of("0123456789abcdef") != 32 || extension == kExtensions.end())
      continue;
    std::error_code gone;
    const File entry{file->last_write_time(gone), static_cast<std::int64_t>(file->file_size(gone)),
                     file->path()};
    if (gone) continue;
    if (name.ends_with(*extension)) {
      total += entries.emplace_back(entry).bytes;
    } else if (name.ends_with(".part") &&
               entry.used < fs::file_time_type::clock::now() - std::chrono::hours(1)) {
      fs::remove(entry.path, gone);  // Its writer was killed.
    }
  }
  std::ranges::sort(entries, {}, &File::used);
  for (const File& entry : entries) {
    if (total > limit_bytes_ && entry.path != spared && fs::remove(entry.path, error))
      total -= entry.bytes;
  }
}

void DiskCache::store(std::span<const Entry> entries) {
  if (!is_enabled()) return;
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored))
    fs::permissions(folder_, fs::perms::owner_all, ignored);
  try {
    for (const auto& [kind, key, contents] : entries) {
      const EntryHeader header{key, hash_bytes(contents)};
      write_atomically(path_of(kind, key), {std::as_bytes(std::span(&header, 1)), contents});
    }
    evict(path_of(entries.back().kind, entries.back().key));
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true))
      log_warning(fmt::format("what was compiled is not cached: {}", error.what()));
  }
}

}  // namespace ocellus::opencl
