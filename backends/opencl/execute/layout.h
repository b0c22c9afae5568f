// A CompiledPlan at the sizes of one run.
#pragma once

#include "backends/opencl/link/compiled_plan.h"

namespace ocellus::opencl {

/// An input or an output, and its part of a parcel.
struct PortPlace {
  DataType type = DataType::F32;
  Shape shape;
  int64_t offset = 0;
  int64_t bytes = 0;  ///< 0 for an input that no kernel reads.
};

struct Layout {
  /// Of the plan's formulas. An f32 is given by its bits, as a kernel takes it.
  std::vector<Scalar> values;
  std::vector<PortPlace> ports;
  int64_t parcel_bytes = 0;
  /// Of a plan with a work queue: where its status lies in the parcel, just ahead of the outputs.
  std::optional<int64_t> status_offset;
  Pool pool;
  int64_t peak_live_bytes = 0;

  int64_t operator[](Formula formula) const { return values[formula].integer; }
  Shape shape(const std::vector<Formula>& formulas) const;
};

/// The layout for these arguments, or else why the plan does not serve them.
std::variant<Layout, std::string> lay_out(const CompiledPlan& plan,
                                          const std::vector<int64_t>& arguments,
                                          int64_t max_buffer_bytes);

}  // namespace ocellus::opencl
