#include "backends/opencl/program_cache.h"

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "graph/fail.h"
#include "graph/log.h"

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

ProgramCache::ProgramCache(const std::optional<fs::path>& folder)
    : folder_(folder ? *folder : default_folder()) {}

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
    return binary;
  }
  log_warning(fmt::format("{} is damaged, and will be rebuilt", path_of(key).string()));
  return {};
}

void ProgramCache::store(Hash key, Bytes binary) const {
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored))
    fs::permissions(folder_, fs::perms::owner_all, ignored);
  const EntryHeader header{key, hash_bytes(binary)};
  try {
    write_atomically(path_of(key), {std::as_bytes(std::span(&header, 1)), binary});
  } catch (const Error& error) {
    log_warning(fmt::format("the compiled program is not cached: {}", error.what()));
  }
}

}  // namespace ocellus::opencl
