#pragma once

#include <map>

#include "backends/opencl/driver/context.h"
#include "backends/opencl/link/compiled_plan.h"

namespace ocellus::opencl {

/// A constant on the device. Its buffer lasts as long as some plan holds a constant in it.
struct ResidentConstant {
  std::shared_ptr<cl::Buffer> buffer;
  int64_t offset = 0;
};

/// A session's weights. Plans share those that have the same source and the same packing.
class Constants {
 public:
  explicit Constants(Context& context) : context_(context) {}

  /// Packs those that are not on the device yet, straight into as few buffers as will hold them.
  std::vector<ResidentConstant> upload(const std::vector<PackedConstant>& constants,
                                       const std::vector<ConstantSource>& sources);

 private:
  struct Entry {
    std::weak_ptr<cl::Buffer> buffer;
    int64_t offset = 0;
  };

  Context& context_;
  std::map<Hash, Entry> resident_;
};

}  // namespace ocellus::opencl
