// Two ways for a family to arrive at its candidates.
#pragma once

#include <algorithm>
#include <cmath>

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// For a family that gives each of many schedules a cost.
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

  /// Where the costs are cycles.
  std::vector<Candidate> estimated(size_t count, Preference preference = Preference::Usual) {
    std::vector<Candidate> all;
    for (const auto& [cycles, schedule] : best(count))
      all.push_back({to_parameters(schedule), preference, cycles});
    return all;
  }

  /// Where the costs only give an order, such as the distance from a rule's choice.
  std::vector<Candidate> ordered(size_t count, Preference preference = Preference::Usual) {
    std::vector<Candidate> all = estimated(count, preference);
    for (Candidate& candidate : all) candidate.cycles.reset();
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
std::vector<Candidate> candidates_by_rule(const Target& target, size_t count,
                                          const std::function<Parameters(const Target&)>& rule);

}  // namespace ocellus::opencl
