#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace ocellus {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

constexpr std::array<char, 4> kModelMagic = {'O', 'C', 'E', 'L'};
constexpr std::uint32_t kFirstModelFormat = 1;
/// The one that is written. It adds an input's normalisation, and state.
constexpr std::uint32_t kLatestModelFormat = 2;
/// Of the weight section, and of each tensor in it.
constexpr std::int64_t kWeightAlignment = 64;

/// The first bytes of an .ocel file.
struct ModelHeader {
  std::array<char, 4> magic = kModelMagic;
  std::uint32_t version = kLatestModelFormat;
  std::uint64_t checksum = 0;  ///< XXH3-64 of every byte after this field.
  std::uint64_t graph_bytes = 0;
  std::uint64_t weight_bytes = 0;
};
constexpr std::size_t kChecksumStart = offsetof(ModelHeader, graph_bytes);

}  // namespace ocellus
