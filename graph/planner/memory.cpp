#include "graph/planner/memory.h"

#include <algorithm>
#include <numeric>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

/// Bounds the search for a smaller pool, in pairs of tensors compared.
constexpr int64_t kSearchBudget = 30'000'000;
constexpr int64_t kMaxRounds = 200;

struct Occupied {
  int64_t start;
  int64_t end;
};

/// The start of the tightest gap between `taken` that holds `bytes`, or else their end.
int64_t tightest_gap(std::vector<Occupied> taken, int64_t bytes) {
  std::ranges::sort(taken, {}, &Occupied::start);
  int64_t end = 0;
  int64_t best = -1;
  int64_t best_size = INT64_MAX;
  for (const Occupied& extent : taken) {
    if (const int64_t gap = extent.start - end; gap >= bytes && gap < best_size) {
      best = end;
      best_size = gap;
    }
    end = std::max(end, extent.end);
  }
  return best >= 0 ? best : end;
}

/// Adds to a sorted list, in which extents that touch are one.
void merge_into(std::vector<Occupied>& extents, Occupied added) {
  const auto first = std::ranges::lower_bound(extents, added.start, {}, &Occupied::end);
  const auto last = std::ranges::upper_bound(first, extents.end(), added.end, {}, &Occupied::start);
  if (first != last)
    added = {std::min(added.start, first->start), std::max(added.end, std::prev(last)->end)};
  extents.insert(extents.erase(first, last), added);
}

/// Which bytes of one buffer are taken, and when. It is kept by spans of steps and in merged
/// extents, so that neither a long chain nor a wide graph is searched tensor by tensor.
class Occupancy {
 public:
  void take(const Lifetime& lifetime, Occupied extent) {
    const int first = lifetime.first / kSpan;
    const int last = lifetime.last / kSpan;
    if (last >= std::ssize(spans_)) spans_.resize(last + 1);
    merge_into(spans_[first].starting, extent);
    spans_[first].in_part.push_back({lifetime, extent});
    for (int span = first + 1; span < last; ++span) merge_into(spans_[span].throughout, extent);
    if (last > first) spans_[last].in_part.push_back({lifetime, extent});
  }

  std::vector<Occupied> taken_during(const Lifetime& own) const {
    const int first = own.first / kSpan;
    const int last = own.last / kSpan;
    std::vector<Occupied> taken;
    for (int index = first; index <= last && index < std::ssize(spans_); ++index) {
      const Span& span = spans_[index];
      if (index > first && index < last) {
        taken.insert(taken.end(), span.starting.begin(), span.starting.end());
        continue;
      }
      if (index == first) taken = span.throughout;
      for (const auto& [other, extent] : span.in_part) {
        const int start = std::max(own.first, other.first);
        if (start / kSpan == index && start <= std::min(own.last, other.last))
          taken.push_back(extent);
      }
    }
    return taken;
  }

 private:
  static constexpr int kSpan = 64;

  struct Span {
    std::vector<std::pair<Lifetime, Occupied>> in_part;  ///< The tensors that start or end here.
    std::vector<Occupied> starting;                      ///< Those that start here, merged.
    std::vector<Occupied> throughout;                    ///< Those that pass through, merged.
  };
  std::vector<Span> spans_;
};

Pool place_in_order(const std::vector<Lifetime>& lifetimes, const std::vector<size_t>& order,
                    int64_t max_buffer_bytes) {
  Pool pool{{}, std::vector<Placement>(lifetimes.size())};
  std::vector<Occupancy> occupancies;
  for (const size_t id : order) {
    const Lifetime& own = lifetimes[id];
    for (int buffer = 0;; ++buffer) {
      if (buffer == std::ssize(pool.buffers)) {
        pool.buffers.push_back(0);
        occupancies.emplace_back();
      }
      const int64_t offset = tightest_gap(occupancies[buffer].taken_during(own), own.bytes);
      if (offset + own.bytes > max_buffer_bytes) continue;
      occupancies[buffer].take(own, {offset, offset + own.bytes});
      pool.buffers[buffer] = std::max(pool.buffers[buffer], offset + own.bytes);
      pool.placements[id] = {buffer, offset};
      break;
    }
  }
  return pool;
}

}  // namespace

int64_t Pool::bytes() const { return std::reduce(buffers.begin(), buffers.end()); }

std::vector<Lifetime> find_lifetimes(const Program& program,
                                     const std::vector<PlannedLaunch>& launches) {
  std::vector<int> launch_of;
  for (int i = 0; i < std::ssize(launches); ++i) launch_of.resize(launches[i].end, i);
  const Uses uses(program);
  std::vector<Lifetime> lifetimes(program.tensors.size());
  for (size_t id = 0; id < lifetimes.size(); ++id) {
    const std::vector<int>& writers = uses.writers[id];
    if (program.tensors[id].role != Role::Intermediate || writers.empty()) continue;
    const int last_read = uses.readers[id].empty() ? 0 : uses.readers[id].back();
    lifetimes[id] = {round_up(program.tensors[id].bytes().present(), kPoolAlignment),
                     launch_of[writers.front()], launch_of[std::max(writers.back(), last_read)]};
  }
  return lifetimes;
}

int64_t peak_live_bytes(const std::vector<Lifetime>& lifetimes) {
  std::vector<int64_t> changes;
  for (const auto& [bytes, first, last] : lifetimes) {
    changes.resize(std::max<size_t>(changes.size(), last + 2));
    changes[first] += bytes;
    changes[last + 1] -= bytes;
  }
  int64_t live = 0;
  int64_t peak = 0;
  for (const int64_t change : changes) peak = std::max(peak, live += change);
  return peak;
}

Pool assign_memory(const std::vector<Lifetime>& lifetimes, int64_t max_buffer_bytes,
                   bool searches) {
  std::vector<size_t> order;
  for (size_t id = 0; id < lifetimes.size(); ++id) {
    if (lifetimes[id].bytes > max_buffer_bytes) {
      fail(ErrorCode::Device,
           "a tensor needs {} bytes, and the device allocates at most {} at once",
           lifetimes[id].bytes, max_buffer_bytes);
    }
    if (lifetimes[id].bytes > 0) order.push_back(id);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t id) { return lifetimes[id].bytes; });
  Pool best = place_in_order(lifetimes, order, max_buffer_bytes);

  // Largest first usually meets the bound. If not, the tensors that stick out above it are moved
  // up the order, to a different place in each round.
  const int64_t bound = peak_live_bytes(lifetimes);
  const int64_t rounds =
      !searches ? 0
                : std::min(kMaxRounds, kSearchBudget / (std::ssize(order) * std::ssize(order) + 1));
  Pool latest = best;
  for (int64_t round = 0; round < rounds && best.bytes() > bound; ++round) {
    const auto highest = std::ranges::max_element(
        order, {}, [&](size_t id) { return latest.placements[id].offset + lifetimes[id].bytes; });
    std::rotate(order.begin() + (highest - order.begin()) * (round % 4) / 4, highest, highest + 1);
    latest = place_in_order(lifetimes, order, max_buffer_bytes);
    if (latest.bytes() < best.bytes()) best = latest;
  }
  return best;
}

}  // namespace ocellus
