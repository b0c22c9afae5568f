#include "backends/opencl/schedule/kernel_schedule.h"

#include <fmt/core.h>

#include <sstream>

namespace ocellus::opencl {

std::string to_text(const KernelSchedule& schedule) {
  std::string text = schedule.family;
  for (const auto& [name, value] : schedule.parameters) text += fmt::format(" {}={}", name, value);
  return text;
}

std::optional<KernelSchedule> parse_schedule(const std::string& text) {
  std::istringstream words(text);
  KernelSchedule schedule;
  if (!(words >> schedule.family)) return std::nullopt;
  for (std::string name; std::getline(words >> std::ws, name, '=');) {
    if (!(words >> schedule.parameters[name])) return std::nullopt;
  }
  return schedule;
}

}  // namespace ocellus::opencl
