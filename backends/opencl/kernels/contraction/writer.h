// What the kernels of all Contraction families share: the layer's constants, the generated
// functions that pixels.cl describes, and packed weights.
#pragma once

#include "backends/opencl/emit/function_writer.h"
#include "backends/opencl/kernels/contraction/narrow_weights.h"

namespace ocellus::opencl {

/// The weights' vectors are counted in blocks; this variable is the block.
constexpr int kBlock = kTapColumn + 1;

/// The order of packed weights within a block of channels.
enum class WeightOrder : std::uint8_t { TapsThenDepth, DepthThenTaps };

class ContractionWriter {
 public:
  explicit ContractionWriter(const Work& work) : ContractionWriter(work, work.primitive) {}
  /// For another form of the work's primitive.
  ContractionWriter(const Work& work, const Primitive& primitive);

  const Contraction& contraction() const { return layer_.contraction(); }

  /// load_input, load_weight and store_output. Defines PACKED_WEIGHTS and WEIGHT_BITS if they are
  /// constant.
  void write_functions(VectorAxis input, VectorAxis output, int64_t block_vectors,
                       WeightOrder order = WeightOrder::TapsThenDepth,
                       Epilogue epilogue = Epilogue::InStore);

  // For a family that loads in a way of its own.
  void write_input_loader(VectorAxis axis) { write_input_loader(axis, contraction().input); }
  void write_input_loader(VectorAxis axis, const Expr& input);
  void write_weight_loader(VectorAxis axis, int64_t block_vectors,
                           WeightOrder order = WeightOrder::TapsThenDepth);
  void write_store(VectorAxis axis, Epilogue epilogue = Epilogue::InStore);
  /// Packs the weight at `point` for each element of `shape`, or 0 where none `exists`. Defines
  /// PACKED_WEIGHTS, and gives their number among the tensors.
  int add_packed_weights(const Shape& shape, const Bindings& point, const Expr& exists);
  /// Likewise, where the terms of a sum are counted in vectors of `width` depths, tap after tap.
  /// The `channel`, and the `lane` of the `vector`, may lie past the end.
  int pack_terms(const Shape& shape, const Expr& group, const Expr& channel, const Expr& vector,
                 const Expr& lane, int64_t width);

  /// `loops` is the family's .cl file.
  Kernel finish(std::string_view loops, const Extent& groups, std::string description);

 private:
  int add_packed(PackedConstant weights);
  Expr pack_weights(VectorAxis axis, int64_t block, WeightOrder order);
  Expr dequantise(const NarrowWeights& narrow, const Expr& values, int64_t block);
  Expr pack_parameter(const Expr& parameter, int64_t even_depths, int64_t block);

  const Program& program_;
  Layer layer_;

 public:
  Draft draft;
  FunctionWriter functions;
};

}  // namespace ocellus::opencl
