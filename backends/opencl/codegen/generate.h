// From a planned program to OpenCL C. Nothing in this folder calls OpenCL.
#pragma once

#include "backends/opencl/codegen/target.h"
#include "graph/primitives/program.h"

namespace ocellus::opencl {

/// A constant laid out for one schedule: `value` at each point of `shape`.
struct PackedConstant {
  DataType type;
  Shape shape;
  Expr value;
};

/// Passed to the kernel as a buffer, and an offset in units of kPoolAlignment.
using Argument = std::variant<TensorId, PackedConstant>;

struct Kernel {
  /// Names its functions through the macro NAME, so equal layers have equal text.
  std::string source;
  std::vector<Argument> arguments;
  int64_t groups = 1;
  int64_t group_size = 1;
  std::string schedule;  ///< In words, for --plan.
};

struct Launch {
  std::string name;
  Kernel kernel;
};

struct GeneratedProgram {
  std::string source;
  std::vector<Launch> launches;  ///< One for each primitive.
};

GeneratedProgram generate_program(const Program& program, const Target& target);

// One for each kind of primitive.
Kernel generate_map(const Program& program, const Primitive& primitive, const Target& target);
Kernel generate_contract(const Program& program, const Primitive& primitive, const Target& target);
Kernel generate_recurrence(const Program& program, const Primitive& primitive,
                           const Target& target);
Kernel generate_pyramid_level(const Program& program, const Primitive& primitive,
                              const Target& target);

}  // namespace ocellus::opencl
