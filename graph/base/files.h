#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace ocellus {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// A file's contents, valid while a copy of `owner` lives.
struct MappedFile {
  std::shared_ptr<const void> owner;
  Bytes bytes;

  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
};

/// The contents stay the same whatever happens to the file: see snapshot.h.
/// Errors give the cause alone: callers name the file.
MappedFile map_file(const std::filesystem::path& path);

/// Aligned as a mapping would be.
MappedFile copy_to_memory(Bytes contents);

/// If `owner` is a mapped file's, takes the pages of `part` out of the process's resident memory.
/// They come back when they are next read.
void release_pages(const std::shared_ptr<const void>& owner, Bytes part);

enum class Survives : bool { Kill, PowerCut };

/// Writes the pieces to a temporary file and renames it, so `path` is never seen half-written. A
/// file that is replaced keeps its owner and permissions, and a symbolic link to it stays one.
void write_atomically(const std::filesystem::path& path, const std::vector<Bytes>& pieces,
                      Survives survives = Survives::Kill);

/// ".png" for "A.PNG".
std::string lower_case_extension(const std::filesystem::path& path);

}  // namespace ocellus
