// ocellus.Port: what an inlined model's file declares of one of its inputs or outputs. The node
// stands beside the tensor's readers, and nothing reads its result, so it costs no kernel.
#include "graph/ops/control/ports.h"

#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

/// An extent of -1 is open.
TensorInfo declared_by(const Node& node) {
  TensorInfo info{node.text("name"), from_onnx_type(node.integer("type"))};
  if (!node.has("shape")) return info;
  info.shape.emplace();
  for (const int64_t size : node.integers("shape"))
    info.shape->push_back(size < 0 ? Dimension() : Dimension{size});
  return info;
}

bool check_port(Lowering& op) {
  const Value x = op.input(0);
  const TensorInfo port = declared_by(op.node);
  if (x.type != port.type) {
    fail(ErrorCode::InvalidInput, "input '{}' takes {}, but was given {}{}", port.name,
         to_string(port), name_of(x.type),
         op.node.has("scale")
             ? fmt::format(": use QuantizeLinear, with the scale {} and the zero "
                           "point {}",
                           op.node.reals("scale").at(0), op.node.integers("zero_point").at(0))
             : "");
  }
  bool fits = !port.shape || std::ssize(*port.shape) == x.rank();
  for (int axis = 0; fits && port.shape && axis < x.rank(); ++axis) {
    const std::optional<int64_t> size = (*port.shape)[axis].size;
    fits = !size || x.shape[axis] == *size;
  }
  if (!fits) {
    fail(ErrorCode::InvalidInput, "input '{}' takes {}, but was given {} {}", port.name,
         to_string(port), name_of(x.type), to_string(x.shape));
  }
  op.set_output(0, x);
  return true;
}

}  // namespace

void add_ports(Operators& table) {
  table.emplace("ocellus.Port", Operator{.inputs = 1,
                                         .attributes = {required("name"), required("type"), "shape",
                                                        "scale", "zero_point"},
                                         .lower = check_port,
                                         .lower_rows = check_port});
}

}  // namespace ocellus
