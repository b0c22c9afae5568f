#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ocellus {

/// Wide enough to stand for the thing hashed.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
};

/// XXH3, 128 bits.
Hash hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed = 0);

}  // namespace ocellus
