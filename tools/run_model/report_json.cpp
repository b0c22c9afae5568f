#include <nlohmann/json.hpp>

#include "tools/run_model/report.h"

namespace ocellus::cli {
namespace {

using Json = nlohmann::ordered_json;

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

Json describe(const Spread& time) {
  return {{"median", time.median}, {"min", time.min}, {"p99", time.p99}};
}

Json list_kernels(const Report& report) {
  Json list = Json::array();
  for (const KernelInfo& kernel : report.plan.kernels) {
    Json entry = {{"kind", kernel.kind},           {"nodes", kernel.nodes},
                  {"operators", kernel.operators}, {"shape", kernel.shape},
                  {"schedule", kernel.schedule},   {"operations", kernel.operations}};
    if (!report.kernel_ms.empty()) entry["time_ms"] = report.kernel_ms[list.size()];
    list.push_back(entry);
  }
  return list;
}

}  // namespace

std::string to_json(const Report& report) {
  Json root = {{"device", report.device.name},
               {"outputs", describe(report.plan.outputs)},
               {"kernels", report.plan.kernels.size()},
               {"programs_compiled", report.counters.programs_compiled},
               {"pool_bytes", report.plan.pool_bytes},
               {"peak_live_bytes", report.plan.peak_live_bytes},
               {"first_result_ms", report.first_result_ms}};
  if (report.latency) {
    root["latency_ms"] = describe(report.latency->first);
    root["device_latency_ms"] = describe(report.latency->second);
  }
  for (const RankedClass& best : report.top) {
    Json entry = {{"sample", best.sample}, {"index", best.index}, {"score", best.score}};
    if (!best.label.empty()) entry["label"] = best.label;
    root["top"].push_back(entry);
  }
  if (report.is_verified) root["verified"] = true;
  if (!report.files.empty()) root["files"] = report.files;
  if (report.lists_kernels) root["plan"] = list_kernels(report);
  return dump(root);
}

std::string to_json(const Model& model) {
  return dump({{"inputs", describe(model.inputs())},
               {"outputs", describe(model.outputs())},
               {"operators", model.operator_counts()},
               {"weight_bytes", model.weight_bytes()}});
}

std::string to_json(const std::vector<DeviceInfo>& devices) {
  Json list = Json::array();
  for (const DeviceInfo& device : devices) {
    list.push_back({{"index", list.size()},
                    {"name", device.name},
                    {"kind", name_of(device.kind)},
                    {"platform", device.platform},
                    {"driver", device.driver},
                    {"compute_units", device.compute_units},
                    {"memory_bytes", device.memory_bytes}});
  }
  return dump({{"devices", list}});
}

}  // namespace ocellus::cli
