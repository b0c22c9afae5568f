#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/base/tensors.h"
#include "graph/base/text.h"
#include "tools/common/common.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {
namespace {

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string summarise(const Tensor& tensor) {
  if (tensor.size() == 0) return "empty";
  if (tensor.size() <= 12) {
    std::vector<std::string> shown;
    for (const double value : to_doubles(tensor)) shown.push_back(fmt::format("{:.6g}", value));
    return join(shown, " ");
  }
  // In pieces, since a large output may not fit in memory as doubles.
  constexpr size_t kPiece = 4096;
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  double sum = 0;
  size_t not_numbers = 0;
  for (size_t first = 0; first < tensor.size(); first += kPiece) {
    const TensorView piece(tensor.type(), &tensor.bytes()[first * size_of(tensor.type())],
                           {static_cast<int64_t>(std::min(kPiece, tensor.size() - first))});
    for (const double value : to_doubles(piece)) {
      if (std::isnan(value)) {
        ++not_numbers;
        continue;
      }
      low = std::min(low, value);
      high = std::max(high, value);
      sum += value;
    }
  }
  if (not_numbers == tensor.size()) return "all NaN";
  const double mean = sum / static_cast<double>(tensor.size() - not_numbers);
  return fmt::format("min {:.4g}, mean {:.4g}, max {:.4g}{}", low, mean, high,
                     not_numbers > 0 ? fmt::format(", {} NaN", not_numbers) : "");
}

std::string tabulate_kernels(const Report& report) {
  std::string text;
  for (size_t i = 0; i < report.plan.kernels.size(); ++i) {
    const KernelInfo& kernel = report.plan.kernels[i];
    text += fmt::format("{:4}  ", i);
    if (const auto& profile = report.profile) {
      const double time = profile->kernel_ms[i];
      const double arithmetic = giga_rate(kernel.operations, time);
      const double traffic = giga_rate(kernel.bytes, time);
      text += fmt::format("{:8.3f} ms {:8.1f} GFLOP/s {:3.0f}% {:7.1f} GB/s {:3.0f}%  ", time,
                          arithmetic, 100 * arithmetic / std::max(profile->ceilings.gflops, 1e-9),
                          traffic,
                          100 * traffic / std::max(profile->ceilings.gigabytes_per_second, 1e-9));
    }
    const std::string operators = kernel.nodes.empty() ? "copy" : join(kernel.operators, "+");
    text += fmt::format("{:<20} {:<24} {}{}\n", to_string(kernel.shape), operators, kernel.schedule,
                        kernel.nodes.empty() ? "" : fmt::format("  ({})", kernel.nodes[0]));
  }
  return text;
}

std::string describe_time(const Spread& time) {
  return fmt::format("median {:.3f} ms, min {:.3f}, p99 {:.3f}", time.median, time.min, time.p99);
}

}  // namespace

std::string_view name_of(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::Gpu: return "gpu";
    case DeviceKind::Cpu: return "cpu";
    case DeviceKind::Reference: return "reference";
    case DeviceKind::Host: return "host";
    case DeviceKind::Other: break;
  }
  return "other";
}

std::string to_text(const Report& report) {
  const PlanInfo& plan = report.plan;
  std::string text = report.lists_kernels ? tabulate_kernels(report) : "";
  text += fmt::format("device   {}\n", report.device);
  text += fmt::format("plan     {}{}, pool {} (live bytes peak at {}){}\n",
                      counted(plan.kernels.size(), "kernel", "kernels"),
                      plan.launches < plan.kernels.size()
                          ? " in " + counted(plan.launches, "launch", "launches")
                          : "",
                      format_bytes(static_cast<double>(plan.pool_bytes)),
                      format_bytes(static_cast<double>(plan.peak_live_bytes)),
                      report.has_random_input ? ", on random input" : "");
  const Answer& result = report.result;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    text += fmt::format("output   {}: {}  {}\n", result.infos[i].name, to_string(result.infos[i]),
                        summarise(result.outputs[i]));
  }
  const bool is_batch = !result.top.empty() && result.top.back().sample > 0;
  for (const RankedClass& best : result.top) {
    text += fmt::format("top      {}{:<10.4g} {}\n",
                        is_batch ? fmt::format("[{}] ", best.sample) : "", best.score,
                        best.label.empty() ? fmt::format("class {}", best.index)
                                           : fmt::format("{} ({})", best.label, best.index));
  }
  for (const media::Detected& found : result.detections.value_or(std::vector<media::Detected>())) {
    text += fmt::format("found    {:.2f} {} at {:.0f} {:.0f} {:.0f} {:.0f}", found.score,
                        found.name(), found.box[0], found.box[1], found.box[2], found.box[3]);
    if (found.second) text += fmt::format(": {:.2f} {}", found.second->score, found.second->name());
    text += '\n';
  }
  for (size_t i = 0; result.class_map && i < result.class_map->areas.size(); ++i) {
    const media::ClassArea& area = result.class_map->areas[i];
    text += fmt::format("area     {:6.2f}% {}{}\n", 100 * area.share, area.name(),
                        area.label.empty() ? "" : fmt::format(" ({})", area.index));
  }
  if (report.is_verified) text += "verified the outputs agree with the reference backend\n";
  if (const auto& replay = report.replay) {
    text += fmt::format("replayed {} with the interpreter{}\n",
                        counted(replay->checked, "kernel agrees", "kernels agree"),
                        replay->covers_model ? "" : "; only the model's first region is replayed");
  }
  for (const std::string& file : result.files) text += fmt::format("wrote    {}\n", file);
  const std::string_view cold_start = report.tier == Tier::Host
                                          ? ", from the host (--warm compiles for an OpenCL device)"
                                          : ", with compiling";
  text += fmt::format("start    first result after {:.0f} ms{}\n", report.first_result_ms,
                      report.counters.programs_compiled > 0 ? cold_start : "");
  if (const auto& tuning = report.tuning) {
    text +=
        fmt::format("tuned    {} kernels improved, of {} schedules tried: {:.3f} ms, from {:.3f}\n",
                    tuning->improved, tuning->tried, tuning->after_ms, tuning->before_ms);
  }
  if (const auto& profile = report.profile) {
    text += fmt::format("ceilings {:.0f} GFLOP/s in f32, {:.0f} GB/s in a large copy\n",
                        profile->ceilings.gflops, profile->ceilings.gigabytes_per_second);
    text += fmt::format(
        "run      {} upload {:.3f} ms, compute {:.3f} ms, {} download {:.3f} ms; {} wait\n",
        profile->uploads, profile->upload_ms, profile->compute_ms, profile->downloads,
        profile->download_ms, profile->waits);
  }
  if (report.latency) {
    text += fmt::format("latency  {}\nresident {}\n", describe_time(report.latency->first),
                        describe_time(report.latency->second));
  }
  return printable(text);
}

std::string to_text(const ModelReport& report) {
  const Model& model = report.model;
  std::vector<std::string> counts;
  for (const auto& [op, count] : model.operator_counts())
    counts.push_back(fmt::format("{} {}", count, op));
  const std::string signatures =
      report.signatures.empty() ? "" : "signatures: " + printable(join(report.signatures)) + "\n";
  std::string names;
  for (const UnknownNode& node : model.unknown_nodes()) {
    std::vector<std::string> attributes;
    for (const auto& [name, value] : node.attributes) attributes.push_back(name);
    names += fmt::format("unknown  {} '{}': from {} to {}{}{}\n", node.op, node.name,
                         join(node.inputs), join(node.outputs),
                         attributes.empty() ? "" : "; attributes ", join(attributes));
  }
  names += fmt::format("tensors  {}\n", join(model.tensor_names()));
  return fmt::format(
      "{}nodes    {}\nweights  {}\n{}{}", describe_interface(model), printable(join(counts)),
      format_bytes(static_cast<double>(model.weight_bytes())), signatures, printable(names));
}

std::string to_text(const std::vector<DeviceInfo>& devices) {
  if (devices.empty())
    return "No OpenCL device, so models run on the host. Install your GPU's driver, or "
           "pocl-opencl-icd.\n";
  std::string text;
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceInfo& device = devices[i];
    text += fmt::format("{}  {}  {} ({} compute units, {}; {}, driver {})\n", i,
                        name_of(device.kind), device.name, device.compute_units,
                        format_bytes(static_cast<double>(device.memory_bytes)), device.platform,
                        device.driver);
  }
  return text;
}

}  // namespace ocellus::cli
