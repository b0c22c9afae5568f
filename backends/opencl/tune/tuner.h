#pragma once

#include "backends/opencl/execute/constants.h"

namespace ocellus::opencl {

/// Times each Contract of a plan under other schedules, and remembers which was the fastest.
class Tuner {
 public:
  Tuner(Context& context, Constants& constants) : context_(context), constants_(constants) {}

  /// What this session or the cache has found for a layer; else 0.
  size_t rank_for(const Kernel& usual);
  TuneProgress search(const std::vector<Plan>& plans, const Target& target,
                      const TuneOptions& options);

 private:
  struct Layer;

  Hash key_of(const Kernel& usual) const;
  /// Tries the layer's next few schedules, and gives how many there were.
  size_t try_more(Layer& layer, const Target& target);

  Context& context_;
  Constants& constants_;
  std::map<Hash, std::uint32_t> ranks_;
};

}  // namespace ocellus::opencl
