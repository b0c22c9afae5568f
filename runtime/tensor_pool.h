#pragma once

#include "backends/backend.h"

namespace ocellus {

/// Device memory for the tensors that pass between regions. A block is used again once nothing
/// refers to it. A backend runs its work in order, so that is safe even while a run is under way.
class TensorPool {
 public:
  explicit TensorPool(Backend& backend) : backend_(backend) {}

  DeviceTensor take(DataType type, const Shape& shape);

 private:
  Backend& backend_;
  std::multimap<int64_t, DeviceTensor> blocks_;  ///< By their bytes.
};

/// What a loop collects: rows that are appended on the device.
class Collection {
 public:
  Collection(Backend& backend, TensorPool& pool) : backend_(backend), pool_(pool) {}

  /// Appends the first `count` rows that `from` holds, each of this type and shape. False if the
  /// earlier ones had another.
  bool append(const Feed& from, int64_t count, DataType type, const Shape& row);
  /// Once there is a row.
  DeviceTensor rows() const { return part(0, count_); }

 private:
  DeviceTensor part(int64_t first, int64_t count) const;

  Backend& backend_;
  TensorPool& pool_;
  std::optional<DeviceTensor> room_;
  int64_t count_ = 0;
};

}  // namespace ocellus
