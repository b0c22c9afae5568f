#include "backends/opencl/codegen/generate.h"

#include <map>

#include "graph/fail.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kPrelude =
#include "kernels/prelude.cl.inc"
    ;

Kernel generate_kernel(const Program& program, const Primitive& primitive, const Target& target) {
  if (primitive.is_map()) return generate_map(program, primitive, target);
  if (primitive.contract() != nullptr) return generate_contract(program, primitive, target);
  if (std::holds_alternative<Recurrence>(primitive.kind))
    return generate_recurrence(program, primitive, target);
  return generate_pyramid_level(program, primitive, target);
}

}  // namespace

GeneratedProgram generate_program(const Program& program, const Target& target) {
  GeneratedProgram result;
  result.source =
      fmt::format("typedef {} index_t;\n{}", target.wide_indices ? "long" : "int", kPrelude);
  std::map<std::string, std::string> names;
  for (const Primitive& primitive : program.primitives) {
    Kernel kernel = generate_kernel(program, primitive, target);
    if (!target.has_f64 && kernel.source.find("double") != std::string::npos) {
      fail(ErrorCode::Unsupported, "the model computes in f64, which this device does not have");
    }
    const auto [entry, is_new] = names.try_emplace(kernel.source, fmt::format("k{}", names.size()));
    if (is_new) {
      result.source += fmt::format("\n// {}\n#define NAME(part) {}_##part\n{}#undef NAME\n",
                                   kernel.schedule, entry->second, kernel.source);
    }
    result.launches.push_back({entry->second + "_main", std::move(kernel)});
  }
  return result;
}

}  // namespace ocellus::opencl
