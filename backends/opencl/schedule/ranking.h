// Two ways for a family to arrive at its offers.
#pragma once

#include <algorithm>
#include <cmath>

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// For a family that estimates the cost of many candidates.
template <class Fields>
class Ranking {
 public:
  using Entry = std::pair<double, Fields>;

  void add(double cost, const Fields& schedule) { entries_.emplace_back(cost, schedule); }

  /// At equal cost, in the order in which they were added.
  std::vector<Entry> best(size_t count) {
    std::ranges::stable_sort(entries_, {}, &Entry::first);
    return {entries_.begin(), entries_.begin() + std::min(count, entries_.size())};
  }

  std::vector<Offer> offers(size_t count) {
    std::vector<Offer> all;
    for (const auto& [cost, schedule] : best(count)) all.push_back({cost, to_parameters(schedule)});
    return all;
  }

 private:
  std::vector<Entry> entries_;
};

/// How many doublings lie between two sizes.
inline double octaves(int64_t a, int64_t b) {
  return std::fabs(std::log2(static_cast<double>(a) / static_cast<double>(b)));
}

/// For a family that has a rule: its choice, and then what it would choose if the device had
/// smaller work-groups, vectors or stacks, or another count of compute units.
std::vector<Offer> offers_by_rule(const Target& target, size_t count, double cost,
                                  const std::function<Parameters(const Target&)>& rule);

}  // namespace ocellus::opencl
