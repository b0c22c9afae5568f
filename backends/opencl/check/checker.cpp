#include "backends/opencl/check/checker.h"

#include <algorithm>

#include "backends/opencl/check/comparison.h"
#include "backends/opencl/check/contest.h"
#include "backends/opencl/kernels/contraction/layer.h"
#include "backends/opencl/schedule/choose.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::opencl {

Hash Checker::key_for(std::string_view subject) const {
  return HashBuilder().add(setting_, hash_bytes(bytes_of(subject))).finish();
}

// An entry ends in a full stop, since an empty one would count as missing.
std::optional<std::string> Checker::recall(std::string_view subject) const {
  const std::vector<unsigned char> entry =
      context_.cache().find(EntryKind::Probe, key_for(subject));
  if (entry.empty()) return std::nullopt;
  return std::string(entry.begin(), entry.end() - 1);
}

void Checker::remember(std::string_view subject, const std::string& verdict) {
  context_.cache().store(EntryKind::Probe, key_for(subject), bytes_of(verdict + "."));
}

bool Checker::vet(std::set<std::string> names) {
  // Every case has maps, so their fault would be blamed on any other family.
  names.insert("map");
  std::map<std::string, std::string> problems;
  std::vector<std::string> unknown;
  for (const std::string& name : names) {
    if (vetted_.contains(name)) continue;
    const std::optional<std::string> problem = recall(name);
    // A family that its case does not reach stays unchecked, and so must not be used.
    problems[name] = problem.value_or("its case cannot run there");
    if (!problem) unknown.push_back(name);
  }
  for (const auto& [check, is_verdict] : check_families(context_, target_, unknown)) {
    if (check.passed) log_info(fmt::format("the {} kernels pass the self-check", check.family));
    problems[check.family] = check.problem;
    if (is_verdict) remember(check.family, check.problem);
    target_.is_provisional = target_.is_provisional || !is_verdict;
  }
  const size_t refused = target_.refused_families.size();
  for (const auto& [name, problem] : problems) {
    vetted_.insert(name);
    if (problem.empty()) continue;
    log_warning(
        fmt::format("the kernel family '{}' fails the self-check on {}, and is not used: {}", name,
                    context_.device().info.name, problem));
    target_.refused_families.insert(name);
  }
  return target_.refused_families.size() == refused;
}

void Checker::choose_favourite() {
  constexpr std::string_view kSubject = "the favourite family";
  if (!context_.device().has_clock()) return;
  std::optional<std::string> winner = recall(kSubject);
  if (!winner) {
    std::vector<std::string> names = contenders(target_);
    while (!vet({names.begin(), names.end()})) names = contenders(target_);
    winner = names.empty() ? target_.favourite_family : hold_contest(context_, target_);
    target_.is_provisional = target_.is_provisional || !winner;
    if (!target_.is_provisional) remember(kSubject, *winner);
  }
  target_.favourite_family = winner.value_or(target_.favourite_family);
}

bool Checker::approves(const Program& program, const std::vector<KernelSchedule>& schedules) {
  if (!target_.checks_itself) return true;
  std::set<std::string> names;
  for (const KernelSchedule& schedule : schedules) names.insert(schedule.family);
  names.erase("");  // A user's own kernel has no family.
  bool stands = vet(names);
  if (stands && std::ranges::any_of(program.primitives, is_dense) && !has_chosen_favourite_) {
    choose_favourite();
    has_chosen_favourite_ = true;
    stands = false;
  }
  return stands;
}

void Checker::vet_alternatives(const Program& program) {
  std::vector<KernelSchedule> alternatives;
  do {
    alternatives.clear();
    for (const Primitive& primitive : program.primitives) {
      for (KernelSchedule& schedule : best_of_each_family({program, primitive, target_}))
        alternatives.push_back(std::move(schedule));
    }
  } while (!approves(program, alternatives));
}

}  // namespace ocellus::opencl
