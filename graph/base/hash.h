#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ocellus {

/// Wide enough to stand for the thing hashed.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
};

/// XXH3, 128 bits.
Hash hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed = 0);

/// One hash of a list of numbers, shapes and other hashes.
class HashBuilder {
 public:
  template <class... Parts>
  HashBuilder& add(const Parts&... parts) {
    (append(parts), ...);
    return *this;
  }
  Hash finish() const { return hash_bytes(std::as_bytes(std::span(words_))); }

 private:
  void append(Hash hash) { add(hash.low, hash.high); }
  void append(const std::vector<std::int64_t>& numbers) {
    add(numbers.size());
    words_.insert(words_.end(), numbers.begin(), numbers.end());
  }
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void append(Number number) {
    words_.push_back(static_cast<std::int64_t>(number));
  }

  std::vector<std::int64_t> words_;
};

}  // namespace ocellus
