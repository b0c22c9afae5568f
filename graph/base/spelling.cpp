#include "graph/base/spelling.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

namespace ocellus {

size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (lower(letter) == lower(b[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

std::string suggestion(std::string_view name, const std::vector<std::string_view>& known) {
  constexpr size_t kLongestName = 100;
  constexpr size_t kShortestPart = 4;
  if (name.size() > kLongestName) return "";
  std::string_view nearest;
  // Edits, and then how much the lengths differ. Two letters that are swapped are two edits.
  std::pair<size_t, size_t> least = {std::max<size_t>(2, name.size() / 3) + 1, 0};
  for (const std::string_view other : known) {
    const size_t edits = edit_distance(name, other);
    const size_t shorter = std::min(name.size(), other.size());
    const size_t gap = std::max(name.size(), other.size()) - shorter;
    // "Concatenate" holds "Concat", and "GaussianPyramid" holds "pyramid".
    const bool is_part = shorter >= kShortestPart &&
                         std::ranges::any_of(std::array{size_t{0}, gap}, [&](size_t start) {
                           const auto part = [&](std::string_view x) {
                             return x.size() > shorter ? x.substr(start, shorter) : x;
                           };
                           return edit_distance(part(name), part(other)) == 0;
                         });
    const std::pair distance = {is_part ? std::min<size_t>(edits, 2) : edits, gap};
    if (distance >= least || (!is_part && edits >= shorter)) continue;
    least = distance;
    nearest = other;
  }
  return nearest.empty() ? "" : "; did you mean '" + std::string(nearest) + "'?";
}

}  // namespace ocellus
