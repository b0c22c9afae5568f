// The self-check of a session: no family of kernels is used before it has passed.
#pragma once

#include "backends/opencl/driver/context.h"
#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// Keeps its verdicts in the cache, and in the target's refused and favourite families.
class Checker {
 public:
  Checker(Context& context, Target& target, Hash setting)
      : context_(context), target_(target), setting_(setting) {}

  /// False if the target has changed, so that the schedules must be chosen again.
  bool approves(const Program& program, const std::vector<KernelSchedule>& schedules);
  /// Checks every family that the tuner may try.
  void vet_alternatives(const Program& program);

 private:
  /// Whether all of those that had no verdict yet have passed.
  bool vet(std::set<std::string> names);
  void choose_favourite();
  Hash key_for(std::string_view subject) const;
  std::optional<std::string> recall(std::string_view subject) const;
  void remember(std::string_view subject, const std::string& verdict);

  Context& context_;
  Target& target_;
  Hash setting_;
  std::set<std::string> vetted_;
  bool has_chosen_favourite_ = false;
};

}  // namespace ocellus::opencl
