// The generated functions that a Contract's template calls, for its fused loads and store.
// kernels/prelude.cl describes them.
#pragma once

#include "backends/opencl/emit/emitter.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {

/// The weights' vectors are counted in blocks; this variable is the block.
constexpr int kBlock = kFeature + 1;

/// An axis that a function walks in vectors.
struct VectorAxis {
  int variable;
  int64_t extent;
  int64_t width;

  int64_t vectors() const { return ceil_div(extent, width); }
};

/// The order of packed weights within a block of channels.
enum class WeightOrder : std::uint8_t { TapsThenDepth, DepthThenTaps };

class ContractWriter {
 public:
  /// Each live row stands for `pixels_in_row` of the leading pixels; 0 if all are needed.
  ContractWriter(const Program& program, const Primitive& primitive, int64_t pixels_in_row);

  const Contract& contract() const { return contract_; }
  void define(std::initializer_list<std::pair<std::string_view, int64_t>> constants);

  /// load_input, load_weight and store_output. Defines PACKED_WEIGHTS if they are constant.
  void write_functions(VectorAxis input, VectorAxis output, int64_t block_vectors,
                       WeightOrder order = WeightOrder::TapsThenDepth);
  /// Likewise for kernels/contract_tensor_cores.cl.
  void write_tensor_core_functions();
  /// Likewise for kernels/attention.cl.
  void write_attention_functions(const Attention& attention);

  Kernel finish(std::string_view loops, int64_t groups, int64_t group_size, std::string schedule);

 private:
  using Body =
      std::function<void(Emitter&, const Bindings& position, int64_t first, int64_t lanes)>;

  std::string vector_type(int64_t width) const;
  /// Opens a function with a parameter for each of `axes`, and then `extra`.
  void open_function(Emitter& emitter, const std::string& head, std::initializer_list<int> axes,
                     const std::string& extra = "");
  /// A function whose parameter for `axis` counts vectors. `body` is written for a whole vector,
  /// and for a ragged last one; or for each lane, if `roots` cannot be computed as vectors.
  void write_function(const std::string& head, std::initializer_list<int> axes, VectorAxis axis,
                      const std::vector<Expr>& roots, const std::string& extra, const Body& body,
                      bool returns_result);
  void write_loader(std::string_view name, std::initializer_list<int> axes, VectorAxis axis,
                    const Expr& value);
  /// One that gives 8 halves along `variable`.
  void write_half_loader(std::string_view name, std::initializer_list<int> axes, int variable,
                         int64_t extent, const Expr& value);
  int add_packed_weights(const Shape& shape, const Bindings& point, const Expr& exists);
  Expr pack_weights(VectorAxis axis, int64_t block, WeightOrder order);
  void pack_for_tensor_cores();
  void write_weight_loader(VectorAxis axis, int64_t block_vectors, WeightOrder order);
  void write_store(VectorAxis axis);

  const Program& program_;
  const Primitive& primitive_;
  const Contract& contract_;
  KernelTensors tensors_;
  Source source_;
};

}  // namespace ocellus::opencl
