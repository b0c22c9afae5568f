// From the families' candidates to one schedule for each primitive.
#pragma once

#include <ocellus/error.h>

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// Every family that could run a primitive has failed the self-check.
struct NoFamilyLeft : Error {
  NoFamilyLeft() : Error(ErrorCode::Device, "the device fails the self-check of a kernel") {}
};

/// Up to `count` schedules of all the families that apply, by preference and then by estimated
/// time. There is at least one.
std::vector<KernelSchedule> rank_schedules(const Work& work, size_t count);

/// One schedule from each family that rank_schedules draws on.
std::vector<KernelSchedule> best_of_each_family(const Work& work);

/// A schedule to take in place of the best candidate, such as one that the tuner has found.
using ScheduleOverride = std::function<std::optional<KernelSchedule>(const Work&)>;

std::vector<KernelSchedule> choose_schedules(const Program& program, const Target& target,
                                             const ScheduleOverride& preferred = {});

/// Throws unless it is empty, or a family has it.
void check_family_name(const std::string& name);

const Family& family_of(const KernelSchedule& schedule);

}  // namespace ocellus::opencl
