#include "backends/opencl/driver/program_cache.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::opencl {
namespace {

namespace fs = std::filesystem;

/// Precedes the driver's binary. Drivers trust a binary, so it is checked before they see it.
struct EntryHeader {
  Hash key;
  Hash checksum;
};

fs::path default_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value != nullptr ? value : "");
  };
  if (const fs::path base = variable("XDG_CACHE_HOME"); base.is_absolute()) return base / "ocellus";
  if (const fs::path home = variable("HOME"); !home.empty()) return home / ".cache" / "ocellus";
  return {};
}

}  // namespace

ProgramCache::ProgramCache(const std::optional<fs::path>& folder, std::int64_t limit_bytes)
    : folder_(folder ? *folder : default_folder()), limit_bytes_(limit_bytes) {
  // An entry is code that this process will run.
  std::error_code missing;
  const fs::perms permissions = fs::status(folder_, missing).permissions();
  if (!missing && (permissions & fs::perms::others_write) != fs::perms::none) {
    log_warning(fmt::format("{} is not used as a cache: anyone may write to it", folder_.string()));
    folder_.clear();
  }
}

fs::path ProgramCache::path_of(Hash key) const {
  return folder_ / fmt::format("{:016x}{:016x}.program", key.high, key.low);
}

std::vector<unsigned char> ProgramCache::find(Hash key) const {
  std::error_code missing;
  const auto size = is_enabled() ? fs::file_size(path_of(key), missing) : 0;
  if (missing || size <= sizeof(EntryHeader)) return {};
  // Read, not mapped: a mapping would fault if the file were cut short meanwhile.
  std::ifstream file(path_of(key), std::ios::binary);
  EntryHeader header;
  std::vector<unsigned char> binary(size - sizeof header);
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  file.read(reinterpret_cast<char*>(binary.data()), std::ssize(binary));
  if (file && header.key == key &&
      header.checksum == hash_bytes(std::as_bytes(std::span(binary)))) {
    fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), missing);
    return binary;
  }
  log_warning(fmt::format("{} is damaged, and will be rebuilt", path_of(key).string()));
  return {};
}

/// Touches only files with the names of entries, since the folder may hold others.
void ProgramCache::evict(const fs::path& spared) const {
  struct Entry {
    fs::file_time_type used;
    std::int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename().string();
    if (name.find_first_not_of("0123456789abcdef") != 32 || name.find(".program") != 32) continue;
    std::error_code gone;
    const Entry entry{file->last_write_time(gone), static_cast<std::int64_t>(file->file_size(gone)),
                      file->path()};
    if (gone) continue;
    if (name.ends_with(".program")) {
      total += entries.emplace_back(entry).bytes;
    } else if (name.ends_with(".part") &&
               entry.used < fs::file_time_type::clock::now() - std::chrono::hours(1)) {
      fs::remove(entry.path, gone);  // Its writer was killed.
    }
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total > limit_bytes_ && entry.path != spared && fs::remove(entry.path, error))
      total -= entry.bytes;
  }
}

void ProgramCache::store(Hash key, Bytes binary) const {
  if (!is_enabled()) return;
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored))
    fs::permissions(folder_, fs::perms::owner_all, ignored);
  const EntryHeader header{key, hash_bytes(binary)};
  try {
    write_atomically(path_of(key), {std::as_bytes(std::span(&header, 1)), binary});
    evict(path_of(key));
  } catch (const Error& error) {
    log_warning(fmt::format("the compiled program is not cached: {}", error.what()));
  }
}

}  // namespace ocellus::opencl
