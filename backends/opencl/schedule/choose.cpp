#include "backends/opencl/schedule/choose.h"

#include <stdexcept>

#include "backends/opencl/schedule/ranking.h"
#include "graph/base/fail.h"
#include "graph/base/text.h"

namespace ocellus::opencl {

std::vector<KernelSchedule> rank_schedules(const Work& work, size_t count) {
  Ranking<KernelSchedule> ranking;
  for (const Family* family : families()) {
    if (work.target.refused_families.contains(family->name) || !family->applies(work)) continue;
    const bool is_forced = family->name == work.target.forced_family;
    for (const Offer& offer : family->offer(work, count))
      ranking.add(is_forced ? -1 : offer.cost, {std::string(family->name), offer.parameters});
  }
  std::vector<KernelSchedule> schedules;
  for (auto& [cost, schedule] : ranking.best(count)) schedules.push_back(std::move(schedule));
  if (schedules.empty() && !work.target.refused_families.empty()) throw NoFamilyLeft();
  if (schedules.empty()) throw std::logic_error("no kernel family takes a primitive");
  return schedules;
}

std::vector<KernelSchedule> choose_schedules(const Program& program, const Target& target,
                                             const Preference& preferred) {
  std::vector<KernelSchedule> schedules;
  for (const Primitive& primitive : program.primitives) {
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
