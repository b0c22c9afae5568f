#include "backends/opencl/execute/parcel_pool.h"

#include <algorithm>

namespace ocellus::opencl {
namespace {

// Allocating a parcel takes longer than a small run, so those of a burst are kept within these.
constexpr int64_t kLeastSpareParcels = 2;
constexpr int64_t kMostSpareParcels = 32;
constexpr int64_t kMostSpareBytes = 96 << 20;

}  // namespace

Parcel& ParcelPool::find_free(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  latest_ = nullptr;
  std::erase_if(parcels_, [&](const auto& own) { return !own->is_busy && own->bytes() < bytes; });
  const auto found = std::ranges::find_if(
      parcels_, [&](const auto& own) { return !own->is_busy && own->bytes() >= bytes; });
  latest_ = found != parcels_.end()
                ? found->get()
                : parcels_.emplace_back(std::make_unique<Parcel>(context_, bytes)).get();
  return *latest_;
}

void ParcelPool::release(Parcel& parcel) {
  // Destroyed after the lock is let go, since that waits for the queue.
  std::unique_ptr<Parcel> surplus;
  const std::lock_guard lock(mutex_);
  const int64_t spares =
      std::ranges::count_if(parcels_, [](const auto& own) { return !own->is_busy; });
  parcel.is_busy = false;
  if (&parcel == latest_ ||
      spares < std::clamp(kMostSpareBytes / parcel.bytes(), kLeastSpareParcels, kMostSpareParcels))
    return;
  const auto own =
      std::ranges::find_if(parcels_, [&](const auto& each) { return each.get() == &parcel; });
  surplus = std::move(*own);
  parcels_.erase(own);
}

}  // namespace ocellus::opencl
