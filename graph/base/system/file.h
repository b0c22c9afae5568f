// Open files, and what std::filesystem does not say of a path. Errors give the cause alone.
#pragma once

#include <array>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>

namespace ocellus::os {

/// A descriptor on Linux, and a HANDLE on Windows.
using Handle = std::intptr_t;
constexpr Handle kNoHandle = -1;

/// No child process inherits it. While it is open, others may write, replace or remove the file.
class File {
 public:
  enum class Kind : std::uint8_t { Regular, Folder, Stream };

  struct Status {
    Kind kind = Kind::Stream;
    std::int64_t size = 0;
    std::int64_t written = 0;  ///< When, in the system's own unit.

    bool operator==(const Status&) const = default;
  };

  /// It does not wait for a pipe's writer. A failure says "cannot `action`".
  static File open_to_read(const std::filesystem::path& path, std::string_view action);
  /// Of a device or a pipe.
  static File open_to_write(const std::filesystem::path& path);
  static File standard_input();

  explicit File(Handle handle = kNoHandle) : handle_(handle) {}
  File(File&& other) noexcept : handle_(std::exchange(other.handle_, kNoHandle)) {}
  File& operator=(File&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~File();

  Handle handle() const { return handle_; }
  bool is_open() const { return handle_ != kNoHandle; }
  Status status() const;
  std::int64_t position() const;
  /// Of a regular file. Fewer bytes only at its end. Any number of threads may call it at once.
  std::size_t read_at(std::int64_t position, std::span<std::byte> destination) const;
  /// Of a stream. 0 at its end, and nothing if no byte has come in time.
  std::optional<std::size_t> read_within(std::chrono::milliseconds patience,
                                         std::span<std::byte> destination) const;
  void write(std::span<const std::byte> bytes) const;
  void flush_to_disk() const;

 private:
  Handle handle_;
};

/// The same by whatever name or link a file or a folder is reached.
using FileIdentity = std::array<std::uint64_t, 3>;

/// Nothing if there is no such file.
std::optional<FileIdentity> identity_of(const std::filesystem::path& path);
std::optional<FileIdentity> identity_of_standard_input();

/// Whether it names a pipe or a device. It opens none.
bool is_stream(const std::filesystem::path& path);

/// Also for a Windows junction, which MinGW's std::filesystem takes for a plain folder.
bool is_link(const std::filesystem::path& path);

/// Absolute, and without any link. It need not exist. Empty on failure.
std::filesystem::path real_path(const std::filesystem::path& path);

/// Leaves a folder that has files, and a link to a folder.
void remove_if_empty(const std::filesystem::path& folder);

bool may_anyone_write(const std::filesystem::path& folder);
/// Why this process cannot write there, if it cannot.
std::error_code check_writable(const std::filesystem::path& folder);
/// Whether it is mounted with noexec.
bool forbids_code(const std::filesystem::path& folder);

/// As the system's file manager sorts names: "9.png" comes before "10.png".
bool comes_before_by_number(const std::filesystem::path& a, const std::filesystem::path& b);

/// Whether it is a terminal that takes ANSI's escape sequences.
bool is_terminal(std::FILE* file);

}  // namespace ocellus::os
