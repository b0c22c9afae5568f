#include "graph/interpreter/vector/vector_interpreter.h"

#include "graph/interpreter/vector/product.h"
#include "graph/interpreter/vector/strip_machine.h"

namespace ocellus {
namespace {

class StripEvaluator : public Evaluator {
 public:
  StripEvaluator(Processor& processor, StripProgram program)
      : processor_(processor), program_(std::move(program)) {}

  void evaluate(int member, const Box& box, const Tile& to, const Tile& from) const override {
    run_strips(program_, processor_.simd, processor_.workspaces[member], box, to, from);
  }
  double nanoseconds_for_point() const override { return program_.tiling.nanoseconds_for_point; }
  std::span<const int> axes_to_divide() const override { return program_.tiling.order; }
  Variables independent_axes() const override { return program_.tiling.independent_axes; }

 private:
  Processor& processor_;
  StripProgram program_;
};

}  // namespace

std::shared_ptr<const Evaluator> VectorInterpreter::prepare(const Mapping& mapping) {
  return std::make_shared<StripEvaluator>(processor_,
                                          compile_mapping(environment_, processor_.simd, mapping));
}

Step VectorInterpreter::prepare_product(const Primitive& primitive) {
  return (primitive.attention() != nullptr ? prepare_attention : prepare_contraction)(*this,
                                                                                      primitive);
}

}  // namespace ocellus
