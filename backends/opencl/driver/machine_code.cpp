#include "backends/opencl/driver/machine_code.h"

#include <array>
#include <cstring>
#include <fstream>

#include "graph/base/system/environment.h"

namespace ocellus::opencl {
namespace {

namespace fs = std::filesystem;

// PoCL's binary, from 3.1 to 7: a header, the program's own entries, and the kernels. An entry is a
// 64-bit size and a file. A file is a name and its contents, each after a 32-bit size.
constexpr std::uint32_t kOldestPoclFormat = 9;
constexpr std::uint32_t kNewestPoclFormat = 11;
constexpr size_t kPoclFormatOffset = 16;
constexpr size_t kPoclKernelsOffset = 20;
/// The last letter of the program's folder in PoCL's cache.
constexpr size_t kPoclFolderEnd = 75;

/// 0 past the end.
template <class T>
T number_at(std::string_view bytes, size_t offset) {
  T number = 0;
  if (offset + sizeof number <= bytes.size()) std::memcpy(&number, &bytes[offset], sizeof number);
  return number;
}

std::uint32_t count_general_forms(std::string_view binary) {
  constexpr std::string_view kFolder = "/0-0-0/";
  std::uint32_t count = 0;
  for (size_t at = binary.find(kFolder); at != binary.npos; at = binary.find(kFolder, at + 1))
    ++count;
  return count;
}

/// An entry of the assembler's cache is a header, a key and a value. The key is the PTX, between
/// the driver's version and the assembler's options.
std::string read_assembled(const fs::directory_entry& entry, std::string_view ptx) {
  constexpr size_t kHeaderBytes = 28;
  constexpr size_t kKeySizeOffset = 4;
  constexpr size_t kMostBytesAroundPtx = 1024;
  std::ifstream file(entry.path(), std::ios::binary);
  std::array<char, kHeaderBytes> header{};
  file.read(header.data(), header.size());
  std::array<std::uint64_t, 2> sizes{};
  std::memcpy(sizes.data(), &header[kKeySizeOffset], sizeof sizes);
  const auto [key_bytes, value_bytes] = sizes;
  std::error_code error;
  if (!file || key_bytes < ptx.size() || key_bytes > ptx.size() + kMostBytesAroundPtx ||
      entry.file_size(error) - kHeaderBytes - key_bytes != value_bytes || value_bytes > INT32_MAX)
    return {};
  std::string key(key_bytes, '\0');
  std::string value(value_bytes, '\0');
  file.read(key.data(), std::ssize(key));
  file.read(value.data(), std::ssize(value));
  const size_t start = key.find(ptx);
  const bool is_whole_ptx = start != std::string::npos && key[start + ptx.size()] == '\0';
  return file && is_whole_ptx && value.starts_with("\177ELF") ? value : "";
}

}  // namespace

std::string without_bitcode(std::string binary) {
  constexpr std::string_view kBitcode = "/program.bc";
  const auto format = number_at<std::uint32_t>(binary, kPoclFormatOffset);
  const size_t name = binary.find(kBitcode, kPoclFolderEnd + 12);
  if (!binary.starts_with("poclbin") || format < kOldestPoclFormat || format > kNewestPoclFormat ||
      name == std::string::npos ||
      count_general_forms(binary) < number_at<std::uint32_t>(binary, kPoclKernelsOffset))
    return {};
  const size_t entry = name - 12;
  const auto bytes = number_at<std::uint64_t>(binary, entry);
  const size_t bitcode_bytes = number_at<std::uint32_t>(binary, name + kBitcode.size());
  if (bytes != 8 + kBitcode.size() + bitcode_bytes || entry + 8 + bytes > binary.size()) return {};
  // PoCL insists on the number of entries, so a file of one letter takes its place.
  using namespace std::string_view_literals;
  binary.replace(entry, 8 + bytes, "\13\0\0\0\0\0\0\0\2\0\0\0/_\1\0\0\0_"sv);
  // In the folder where it was compiled, PoCL would find the bitcode again.
  binary[kPoclFolderEnd] = 'Z';
  return binary;
}

void redirect_assembler_cache(const Quirks& quirks, const fs::path& folder) {
  os::set_variable(quirks.setup.assembler_folder_variable, folder.string());
  for (const std::string_view variable : quirks.setup.assembler_cache_limits)
    os::set_variable(variable, std::nullopt);
}

std::string find_assembled(const fs::path& folder, std::string_view ptx) {
  ptx = ptx.substr(0, ptx.find('\0'));
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    if (!entry->is_regular_file(gone)) continue;
    if (std::string code = read_assembled(*entry, ptx); !code.empty()) return code;
  }
  return {};
}

}  // namespace ocellus::opencl
