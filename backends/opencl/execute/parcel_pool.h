#pragma once

#include <mutex>

#include "backends/opencl/execute/parcel.h"

namespace ocellus::opencl {

/// The parcels of a plan: one for each run that is under way, and a few spare ones.
class ParcelPool {
 public:
  explicit ParcelPool(Context& context) : context_(context) {}

  /// One that is not busy, of at least this size. It is latest() until the next call.
  Parcel& find_free(int64_t bytes);
  Parcel& latest() const { return *latest_; }
  /// Ends a parcel's being busy, and may free it. Any thread may call this.
  void release(Parcel& parcel);

 private:
  Context& context_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Parcel>> parcels_;
  Parcel* latest_ = nullptr;
};

}  // namespace ocellus::opencl
