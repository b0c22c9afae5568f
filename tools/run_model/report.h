// What run-model found, and its two ways of saying so.
#pragma once

#include <ocellus/media/result.h>
#include <ocellus/self_test.h>
#include <ocellus/session.h>
#include <ocellus/verify.h>

#include "runtime/option_names.h"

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

struct Answer : media::Result {
  std::vector<RankedClass> top;
  std::vector<std::string> files;  ///< Those written.
};

struct Report {
  std::string device;  ///< The name of the one that answered.
  Tier tier = Tier::Device;
  PlanInfo plan;
  bool lists_kernels = false;
  bool has_random_input = false;
  bool is_verified = false;
  std::optional<Replay> replay;
  Answer result;
  SessionCounters counters;
  double first_result_ms = 0;
  std::optional<std::pair<Spread, Spread>> latency;  ///< With transfers, and without.
  std::optional<Profile> profile;
  std::optional<TuneResult> tuning;
};

struct ModelReport {
  Model model;
  std::vector<std::string> signatures;
};

std::string to_text(const Report& report);
std::string to_text(const ModelReport& report);
std::string to_text(const std::vector<DeviceInfo>& devices);

std::string to_json(const Report& report);
std::string to_json(const ModelReport& report);
std::string to_json(const std::vector<DeviceInfo>& devices);
std::string to_json(const SelfTest& test);

/// A frame's line. `stream` is its stream's place among several.
std::string to_json(const Answer& answer, std::optional<std::size_t> stream);

/// In the Trace Event format, which Perfetto opens.
std::string to_trace(const PlanInfo& plan, const Profile& profile);
std::string to_graphviz(const PlanInfo& plan);
std::string to_pool_svg(const PlanInfo& plan);

/// Thousands of millions in a second.
inline double giga_rate(double amount, double milliseconds) {
  return milliseconds > 0 ? amount / milliseconds * 1e-6 : 0;
}

std::string_view name_of(DeviceKind kind);
inline std::string_view name_of(Tier tier) { return tier == Tier::Host ? "host" : "device"; }
inline std::string_view name_of(Precision precision) {
  return kPrecisionNames.at(static_cast<size_t>(precision));
}

}  // namespace ocellus::cli
