// A schedule: how one primitive is run, as plain data.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace ocellus::opencl {

/// Tile sizes and the like, by name. Each family has its own.
using Parameters = std::map<std::string, std::int64_t, std::less<>>;

struct KernelSchedule {
  std::string family;
  Parameters parameters;

  bool operator==(const KernelSchedule&) const = default;
};

/// "selection team=64"
std::string to_text(const KernelSchedule& schedule);
std::optional<KernelSchedule> parse_schedule(const std::string& text);

/// A family works with a struct of its own, whose list() calls this for each field.
using FieldVisitor = std::function<void(const char* name, std::int64_t& field)>;

template <class Fields>
Parameters to_parameters(Fields fields) {
  Parameters parameters;
  fields.list([&](const char* name, std::int64_t& field) { parameters[name] = field; });
  return parameters;
}

template <class Fields>
Fields from_parameters(const Parameters& parameters) {
  Fields fields;
  fields.list([&](const char* name, std::int64_t& field) { field = parameters.at(name); });
  return fields;
}

}  // namespace ocellus::opencl
