// What a Session tells of how it runs a model, and how fast.
#pragma once

#include <ocellus/device.h>

namespace ocellus {

struct KernelInfo {
  std::string kind;                    ///< "map", "reduce", "contract" or "special".
  std::vector<std::string> nodes;      ///< The nodes fused into it, by name.
  std::vector<std::string> operators;  ///< The operator of each.
  Shape shape;                         ///< Of the first tensor that it writes, or writes a part of.
  std::string schedule;
  double operations = 0;  ///< An estimate of its arithmetic.
  double bytes = 0;       ///< An estimate of what it must read and write.
  // Positions in PlanInfo::tensors.
  std::vector<std::size_t> reads;
  std::vector<std::size_t> writes;
};

/// A tensor that kernels read or write, other than a constant.
struct PlannedTensor {
  std::string name;  ///< Of one of the model's inputs or outputs. Empty for the others.
  DataType type = DataType::F32;
  Shape shape;
  std::optional<std::int64_t> pool_offset;  ///< If it lies in the pool.
};

/// How a model runs for one set of input shapes.
struct PlanInfo {
  std::vector<KernelInfo> kernels;  ///< In the order in which they run.
  std::size_t launches = 0;         ///< Fewer than the kernels where one launch runs many.
  std::vector<PlannedTensor> tensors;
  /// With every extent fixed. One that has a live count is named "count", and is at its largest.
  std::vector<TensorInfo> outputs;
  std::int64_t pool_bytes = 0;
  std::int64_t peak_live_bytes = 0;  ///< The least that the pool could be.
  std::int64_t constant_bytes = 0;   ///< The weights and tables, as they lie on an OpenCL device.
};

/// Milliseconds, one for each run.
struct Timings {
  std::vector<double> latency_ms;         ///< From host inputs to host outputs.
  std::vector<double> device_latency_ms;  ///< With inputs and outputs left on the device.
};

/// Where the time of a run goes. Each time is a median.
struct Profile {
  double upload_ms = 0;
  double compute_ms = 0;
  double download_ms = 0;
  // For each of the plan's kernels, launched by itself, by the device's clock.
  std::vector<double> kernel_ms;
  std::vector<double> kernel_start_ms;
  // In one run.
  std::int64_t uploads = 0;
  std::int64_t downloads = 0;
  std::int64_t waits = 0;
  Ceilings ceilings;
};

struct TuneResult {
  std::size_t tried = 0;     ///< Schedules.
  std::size_t improved = 0;  ///< Distinct kernels.
  // The model's median latency, with its data on the device.
  double before_ms = 0;
  double after_ms = 0;
};

}  // namespace ocellus
