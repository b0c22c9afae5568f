// What run-model found, and its two ways of saying so.
#pragma once

#include <ocellus/session.h>

namespace ocellus::cli {

struct Spread {
  double median = 0;
  double min = 0;
  double p99 = 0;
};

struct RankedClass {
  std::size_t sample = 0;  ///< Its row in a batch.
  std::size_t index = 0;
  double score = 0;
  std::string label;
};

struct Report {
  DeviceInfo device;
  PlanInfo plan;
  bool lists_kernels = false;
  bool has_random_input = false;
  bool is_verified = false;
  std::vector<Tensor> outputs;
  std::vector<std::string> files;  ///< Those written.
  std::vector<RankedClass> top;
  SessionCounters counters;
  double first_result_ms = 0;
  std::optional<std::pair<Spread, Spread>> latency;  ///< With transfers, and without.
  std::vector<double> kernel_ms;
};

std::string to_text(const Report& report);
std::string to_text(const Model& model);
std::string to_text(const std::vector<DeviceInfo>& devices);

std::string to_json(const Report& report);
std::string to_json(const Model& model);
std::string to_json(const std::vector<DeviceInfo>& devices);

std::string_view name_of(DeviceKind kind);

}  // namespace ocellus::cli
