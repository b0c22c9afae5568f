#include "backends/opencl/schedule/choose.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "backends/driver_life.h"
#include "graph/base/fail.h"
#include "graph/base/text.h"

namespace ocellus::opencl {

namespace {

struct Proposal {
  const Family* family;
  Candidate candidate;

  /// The preference comes first. Among equals, one with an estimate goes before one without.
  auto rank() const { return std::pair(candidate.preference, candidate.cycles.value_or(HUGE_VAL)); }
  KernelSchedule schedule() const { return {std::string(family->name), candidate.parameters}; }
};

/// Up to `count` from each family.
std::vector<Proposal> gather_proposals(const Work& work, size_t count) {
  std::vector<Proposal> proposals;
  for (const auto test : {&Family::applies, &Family::stands_in}) {
    for (const Family* family : families()) {
      const auto takes = family->*test;
      if (work.target.refused_families.contains(family->name) || takes == nullptr || !takes(work))
        continue;
      for (Candidate& candidate : family->candidates(work, count)) {
        if (family->name == work.target.forced_family) candidate.preference = Preference::Forced;
        proposals.push_back({family, std::move(candidate)});
      }
    }
    if (!proposals.empty()) return proposals;
  }
  if (!work.target.refused_families.empty()) throw NoFamilyLeft();
  throw std::logic_error("no kernel family takes a primitive");
}

}  // namespace

std::vector<KernelSchedule> rank_schedules(const Work& work, size_t count) {
  if (work.primitive.custom_call() != nullptr) return {KernelSchedule()};
  std::vector<Proposal> proposals = gather_proposals(work, count);
  std::ranges::stable_sort(proposals, {}, &Proposal::rank);
  std::vector<KernelSchedule> schedules;
  for (size_t i = 0; i < std::min(count, proposals.size()); ++i)
    schedules.push_back(proposals[i].schedule());
  return schedules;
}

std::vector<KernelSchedule> best_of_each_family(const Work& work) {
  if (work.primitive.custom_call() != nullptr) return {};
  std::vector<KernelSchedule> schedules;
  for (const Proposal& proposal : gather_proposals(work, 1))
    schedules.push_back(proposal.schedule());
  return schedules;
}

std::vector<KernelSchedule> choose_schedules(const Program& program, const Target& target,
                                             const ScheduleOverride& preferred) {
  std::vector<KernelSchedule> schedules;
  for (const Primitive& primitive : program.primitives) {
    safe_point();
    const Work work{program, primitive, target};
    const std::optional<KernelSchedule> given = preferred ? preferred(work) : std::nullopt;
    schedules.push_back(given && !target.refused_families.contains(given->family)
                            ? *given
                            : rank_schedules(work, 1)[0]);
  }
  return schedules;
}

void check_family_name(const std::string& name) {
  std::vector<std::string> names;
  for (const Family* family : families()) names.emplace_back(family->name);
  if (!name.empty() && std::ranges::count(names, name) == 0) {
    fail(ErrorCode::InvalidInput, "there is no kernel family '{}': use one of {}", name,
         join(names));
  }
}

const Family& family_of(const KernelSchedule& schedule) {
  const auto found = std::ranges::find(families(), schedule.family, &Family::name);
  if (found == families().end())
    throw std::logic_error("there is no kernel family " + schedule.family);
  return **found;
}

}  // namespace ocellus::opencl
