// The tensors that a run has between its regions.
#pragma once

#include <unordered_map>

#include "runtime/plan_library.h"

namespace ocellus {

/// A tensor on the host, on the device, or on both. Once nothing will read it, just its form is
/// left.
struct RunTensor {
  RegionInput form;  ///< Without the elements.
  std::optional<TensorView> host;
  std::optional<DeviceTensor> device;

  /// Those of `feed` replace the form's type and shape. Its elements count as open.
  static RunTensor of(const Feed& feed, RegionInput form = {});
  Feed feed() const { return device ? Feed(*device) : Feed(host.value()); }
};

class RunTensors {
 public:
  RunTensors(const SplitModel& model, Backend& backend) : model_(model), backend_(backend) {}

  RunTensor& operator[](Name name) { return tensors_[name]; }
  /// Downloads it, unless the host has it.
  const TensorView& on_host(RunTensor& tensor);
  RegionKey key_for(const Region& region);
  /// What a run of `region`, into `sinks`, has given.
  RunTensor exported(const Export& own, const BoundRegion& region, const std::vector<Sink>& sinks,
                     const Results& results);
  /// Lets go of a tensor that `body` defines, if it reads it no more from `position` on.
  void release(Name name, const Body& body, size_t position);

 private:
  void keep_rows(RunTensor& list, int64_t rows);

  const SplitModel& model_;
  Backend& backend_;
  std::unordered_map<Name, RunTensor> tensors_;
};

}  // namespace ocellus
