#pragma once

#include "backends/opencl/driver/disk_cache.h"
#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// Equal for Contractions that have the same kernels, in whatever model. Nothing for another
/// primitive, as those are not tuned.
std::optional<Hash> layer_hash(const Work& work);

/// The schedules that the tuner has found, in this session or an earlier one, by their layers'
/// hashes.
class TunedSchedules {
 public:
  /// `setting` stands for the device, the options and the build.
  TunedSchedules(DiskCache& cache, Hash setting) : cache_(cache), setting_(setting) {}

  std::optional<KernelSchedule> find(Hash layer) const;
  /// find() gives it from now on, until it is dropped.
  void propose(Hash layer, const KernelSchedule& schedule) { proposed_[layer] = schedule; }
  /// Stores what has been proposed, or drops it.
  void settle(bool keeps);

 private:
  Hash key_for(Hash layer) const { return HashBuilder().add(setting_, layer).finish(); }

  DiskCache& cache_;
  Hash setting_;
  std::map<Hash, KernelSchedule> found_;  ///< By this session, which may have no cache.
  std::map<Hash, KernelSchedule> proposed_;
};

}  // namespace ocellus::opencl
