#include <ocellus/version.h>

#include <nlohmann/json.hpp>

#include <charconv>
#include <cmath>

#include "graph/base/tensors.h"
#include "graph/base/text.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {
namespace {

using Json = nlohmann::ordered_json;

/// A larger output's values are left out of a frame's line.
constexpr size_t kMostValuesInLine = 16384;

/// Names come from the model, and need not be valid UTF-8.
std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json describe(const std::vector<TensorInfo>& tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    Json shape = tensor.shape ? Json::array() : Json();
    for (const auto& [size, name] : tensor.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(size ? Json(*size) : Json(name.empty() ? "?" : name));
    }
    list.push_back(
        {{"name", tensor.name}, {"type", ocellus::name_of(tensor.type)}, {"shape", shape}});
    if (tensor.scale.empty()) continue;
    list.back()["scale"] = tensor.scale;
    list.back()["zero_point"] = tensor.zero_point;
  }
  return list;
}

Json describe(const DeviceInfo& device) {
  return {{"name", device.name},
          {"kind", name_of(device.kind)},
          {"platform", device.platform},
          {"driver", device.driver},
          {"compute_units", device.compute_units},
          {"memory_bytes", device.memory_bytes},
          {"vendor", device.vendor}};
}

Json describe(const Spread& time) {
  return {{"median", time.median}, {"min", time.min}, {"p99", time.p99}};
}

Json list_kernels(const Report& report) {
  Json list = Json::array();
  for (const KernelInfo& kernel : report.plan.kernels) {
    Json entry = {{"kind", kernel.kind},           {"nodes", kernel.nodes},
                  {"operators", kernel.operators}, {"shape", kernel.shape},
                  {"schedule", kernel.schedule},   {"operations", kernel.operations}};
    entry["bytes"] = kernel.bytes;
    if (const auto& profile = report.profile) {
      const double time = profile->kernel_ms[list.size()];
      entry["time_ms"] = time;
      entry["gflops"] = giga_rate(kernel.operations, time);
      entry["gigabytes_per_second"] = giga_rate(kernel.bytes, time);
    }
    list.push_back(entry);
  }
  return list;
}

/// The double that prints as briefly as the float does.
double briefly(float value) {
  std::array<char, 32> text{};
  double result = value;
  std::from_chars(text.begin(), std::to_chars(text.begin(), text.end(), value).ptr, result);
  return result;
}

/// Nested lists, as NumPy's tolist() makes them.
Json list_values(const Tensor& tensor) {
  std::vector<Json> items;
  if (is_float(tensor.type())) {
    for (const double value : to_doubles(tensor))
      items.emplace_back(tensor.type() == DataType::F64 ? value
                                                        : briefly(static_cast<float>(value)));
  } else {
    for (const int64_t value : to_integers(tensor))
      items.push_back(is_signed_integer(tensor.type()) ? Json(value)
                                                       : Json(static_cast<std::uint64_t>(value)));
  }
  if (items.empty()) return Json::array();
  for (size_t axis = tensor.shape().size(); axis-- > 0;) {
    std::vector<Json> lists(items.size() / tensor.shape()[axis]);
    for (size_t i = 0; i < items.size(); ++i)
      lists[i / tensor.shape()[axis]].push_back(std::move(items[i]));
    items = std::move(lists);
  }
  return items[0];
}

Json list_briefly(std::span<const double> numbers) {
  Json items = Json::array();
  for (const double x : numbers) items.push_back(briefly(static_cast<float>(x)));
  return items;
}

Json describe(const media::Category& category) {
  Json entry = {{"class", category.index}};
  if (!category.label.empty()) entry["label"] = category.label;
  entry["score"] = briefly(static_cast<float>(category.score));
  return entry;
}

Json describe(const media::Detected& found) {
  Json entry = describe(media::Category(found));
  entry["box"] = list_briefly(found.box);
  if (found.track) entry["track"] = *found.track;
  if (found.corners) {
    for (const auto& [x, y] : *found.corners)
      entry["corners"].push_back(list_briefly(std::array{x, y}));
  }
  for (const std::vector<double>& point : found.points)
    entry["points"].push_back(list_briefly(point));
  if (found.second) entry["second"] = describe(*found.second);
  return entry;
}

Json describe(const media::ClassArea& area) {
  Json entry = {{"class", area.index}};
  if (!area.label.empty()) entry["label"] = area.label;
  entry["pixels"] = area.pixels;
  entry["share"] = briefly(static_cast<float>(area.share));
  return entry;
}

double to_microsecond(double seconds) { return std::round(seconds * 1e6) / 1e6; }

Json describe(const media::ZoneCount& zone) {
  Json inside = Json::array();
  for (const media::Stay& stay : zone.inside)
    inside.push_back({{"track", stay.track}, {"seconds", to_microsecond(stay.seconds)}});
  return {{"count", inside.size()}, {"visitors", zone.visitors}, {"inside", inside}};
}

void add_classes_and_files(Json& root, const Answer& result) {
  if (result.detections) {
    root["detections"] = Json::array();
    for (const media::Detected& found : *result.detections)
      root["detections"].push_back(describe(found));
  }
  if (result.class_map) {
    root["areas"] = Json::array();
    for (const media::ClassArea& area : result.class_map->areas)
      root["areas"].push_back(describe(area));
  }
  for (const media::LineCount& line : result.lines)
    root["lines"].push_back({{"in", line.in}, {"out", line.out}});
  for (const media::ZoneCount& zone : result.zones) root["zones"].push_back(describe(zone));
  for (const RankedClass& best : result.top) {
    Json entry = {{"sample", best.sample}, {"index", best.index}, {"score", best.score}};
    if (!best.label.empty()) entry["label"] = best.label;
    root["top"].push_back(entry);
  }
  if (!result.files.empty()) root["files"] = result.files;
}

}  // namespace

std::string to_json(const Report& report) {
  Json root = {{"device", report.device},
               {"tier", name_of(report.tier)},
               {"outputs", describe(report.result.infos)},
               {"kernels", report.plan.kernels.size()},
               {"launches", report.plan.launches},
               {"programs_compiled", report.counters.programs_compiled},
               {"pool_bytes", report.plan.pool_bytes},
               {"peak_live_bytes", report.plan.peak_live_bytes},
               {"constant_bytes", report.plan.constant_bytes},
               {"first_result_ms", report.first_result_ms}};
  if (report.latency) {
    root["latency_ms"] = describe(report.latency->first);
    root["device_latency_ms"] = describe(report.latency->second);
  }
  add_classes_and_files(root, report.result);
  if (report.is_verified) root["verified"] = true;
  if (const auto& replay = report.replay)
    root["replayed"] = {{"kernels", replay->checked}, {"covers_model", replay->covers_model}};
  if (const auto& tuning = report.tuning) {
    root["tuning"] = {{"tried", tuning->tried},
                      {"improved", tuning->improved},
                      {"before_ms", tuning->before_ms},
                      {"after_ms", tuning->after_ms}};
  }
  if (const auto& profile = report.profile) {
    root["profile"] = {{"upload_ms", profile->upload_ms},
                       {"compute_ms", profile->compute_ms},
                       {"download_ms", profile->download_ms},
                       {"uploads", profile->uploads},
                       {"downloads", profile->downloads},
                       {"waits", profile->waits},
                       {"ceiling_gflops", profile->ceilings.gflops},
                       {"ceiling_gigabytes_per_second", profile->ceilings.gigabytes_per_second}};
  }
  if (report.lists_kernels) root["plan"] = list_kernels(report);
  return dump(root);
}

std::string to_json(const Answer& answer, std::optional<size_t> stream) {
  Json root = {{"frame", answer.frame.number}};
  // A stream that has failed has no frame to take it from.
  if (answer.error.empty() || !answer.frame.file.empty())
    root["time"] = to_microsecond(answer.frame.time);
  if (stream) root["stream"] = *stream;
  if (!answer.frame.file.empty()) root["file"] = answer.frame.file;
  if (!answer.error.empty()) {
    root["error"] = answer.error;
    return dump(root);
  }
  root["tier"] = name_of(answer.tier);
  root["outputs"] = describe(answer.infos);
  for (size_t i = 0; i < answer.outputs.size(); ++i) {
    if (answer.outputs[i].size() <= kMostValuesInLine)
      root["outputs"][i]["values"] = list_values(answer.outputs[i]);
  }
  add_classes_and_files(root, answer);
  return dump(root);
}

std::string to_trace(const PlanInfo& plan, const Profile& profile) {
  Json events = Json::array();
  double end = 0;
  const auto add = [&](const std::string& name, double start_ms, double milliseconds,
                       const Json& details) {
    events.push_back({{"name", name},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start_ms * 1e3},
                      {"dur", milliseconds * 1e3},
                      {"args", details}});
    end = start_ms + milliseconds;
  };
  add("upload", 0, profile.upload_ms, Json::object());
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    const KernelInfo& kernel = plan.kernels[i];
    add(kernel.nodes.empty() ? "copy" : join(kernel.operators, "+"),
        profile.upload_ms + profile.kernel_start_ms[i], profile.kernel_ms[i],
        {{"nodes", kernel.nodes},
         {"shape", to_string(kernel.shape)},
         {"schedule", kernel.schedule},
         {"GFLOP/s", giga_rate(kernel.operations, profile.kernel_ms[i])},
         {"GB/s", giga_rate(kernel.bytes, profile.kernel_ms[i])}});
  }
  add("download", end, profile.download_ms, Json::object());
  return dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

std::string to_json(const ModelReport& report) {
  const Model& model = report.model;
  const auto to_value = []<class T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, Tensor>) {
      return {{"type", name_of(value.type())}, {"shape", value.shape()}};
    } else {
      return value;
    }
  };
  Json unknown = Json::array();
  for (const auto& [op, name, inputs, outputs, attributes] : model.unknown_nodes()) {
    Json values = Json::object();
    for (const auto& [key, value] : attributes) values[key] = std::visit(to_value, value);
    unknown.push_back({{"op", op},
                       {"name", name},
                       {"inputs", inputs},
                       {"outputs", outputs},
                       {"attributes", values}});
  }
  return dump({{"inputs", describe(model.inputs())},
               {"outputs", describe(model.outputs())},
               {"operators", model.operator_counts()},
               {"weight_bytes", model.weight_bytes()},
               {"labels", model.labels()},
               {"signatures", report.signatures},
               {"unknown_nodes", unknown},
               {"tensors", model.tensor_names()}});
}

std::string to_json(const std::vector<DeviceInfo>& devices) {
  Json list = Json::array();
  for (const DeviceInfo& device : devices) {
    list.push_back({{"index", list.size()}});
    list.back().update(describe(device));
  }
  return dump({{"devices", list}});
}

std::string to_json(const SelfTest& test) {
  Json checks = Json::array();
  for (const FamilyCheck& check : test.checks) {
    checks.push_back({{"family", check.family},
                      {"precision", name_of(check.precision)},
                      {"passed", check.passed},
                      {"error", check.error},
                      {"problem", check.problem}});
  }
  Json layers = Json::array();
  for (const LayerSpeed& layer : test.layers) {
    layers.push_back({{"layer", layer.layer},
                      {"precision", name_of(layer.precision)},
                      {"schedule", layer.schedule},
                      {"time_ms", layer.milliseconds},
                      {"gflops", giga_rate(layer.operations, layer.milliseconds)},
                      {"gigabytes_per_second", giga_rate(layer.bytes, layer.milliseconds)}});
  }
  return dump({{"version", version()},
               {"device", describe(test.device)},
               {"features", test.features},
               {"passed", test.passed()},
               {"checks", checks},
               {"unused_families", test.unused_families},
               {"ceilings",
                {{"gflops", test.ceilings.gflops},
                 {"gigabytes_per_second", test.ceilings.gigabytes_per_second}}},
               {"layers", layers}});
}

}  // namespace ocellus::cli
