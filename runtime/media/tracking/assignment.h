#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace ocellus::media {

/// A column that a row may take, and what that is worth.
struct Pairing {
  std::size_t column = 0;
  double gain = 0;
};

/// The column of each row, such that no column is taken twice and the sum of the gains is the
/// greatest. The time goes with the pairings that compete, and not with rows times columns.
std::vector<std::optional<std::size_t>> best_assignment(
    const std::vector<std::vector<Pairing>>& rows, std::size_t columns);

}  // namespace ocellus::media
