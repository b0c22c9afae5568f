// What the families of Contractions on tensor cores share: which layers they take, and their
// operands, which come in vectors of 8 halves or 16 bytes along the depth.
#pragma once

#include "backends/opencl/kernels/contraction/writer.h"

namespace ocellus::opencl {

bool suits_tensor_cores(const Work& work);

inline bool multiplies_bytes(const Contraction& contraction) {
  return contraction.depths_in_word() == 4;
}

inline int64_t depths_in_vector(const Contraction& contraction) {
  return multiplies_bytes(contraction) ? 16 : 8;
}

/// Of an input of bytes, as PTX names it.
inline std::string_view byte_type_of(const Contraction& contraction) {
  return contraction.input->type == DataType::U8 ? "u8" : "s8";
}

/// The form of the work's primitive that these families run.
inline Primitive in_vectors(const Work& work) {
  return with_taps_in_depth(work, depths_in_vector(*work.primitive.contraction()));
}

/// Of one sum, tap after tap.
inline int64_t count_term_vectors(const Contraction& contraction) {
  return (contraction.taps() * ceil_div(contraction.depth, depths_in_vector(contraction))).fixed();
}

/// What the estimates of cost go by. Their constants are fitted to the times of many schedules,
/// over the layers of convolutional networks and transformers, on the GPU of
/// contraction/gpu_model.h.
struct LayerLoad {
  // Of an input's vector that is computed from whole vectors, from single elements, or by a sum.
  static constexpr double kConvertedInputCost = 3;
  static constexpr double kGatheredInputCost = 8;
  static constexpr double kExpensiveInputCost = 14;
  static constexpr double kErfOperations = 9;

  Contraction contraction;         ///< At its typical sizes.
  double input_cost = 1;           ///< Of a vector, where one that is only loaded costs 1.
  double epilogue_operations = 0;  ///< Operations for one output.
  double output_bytes = 0;         ///< Written for one output, and read to make it.

  /// That a compute unit is busy with storing these outputs.
  double busy_epilogue_cycles(double outputs) const {
    constexpr double kOperationCycles = 0.0055;
    constexpr double kByteCycles = 0.035;
    constexpr double kOutputCycles = 0.01;
    return outputs *
           (kOperationCycles * epilogue_operations + kByteCycles * output_bytes + kOutputCycles);
  }
  /// That one item takes to store these outputs of its own.
  double item_epilogue_cycles(double outputs) const {
    constexpr double kOperationLatency = 1.1;
    constexpr double kByteLatency = 1.4;
    constexpr double kOutputLatency = 2.7;
    return outputs *
           (kOperationLatency * epilogue_operations + kByteLatency * output_bytes + kOutputLatency);
  }
};

LayerLoad load_of(const Work& work);

/// load_input, epilogue, store_output, and the macros SUM, SUM4 and MULTIPLY_VECTORS. True if
/// the input lies in memory as it is wanted, so that there is also a load_input_address.
bool write_input_and_store(ContractionWriter& writer, int64_t vector_blocks = 1);

/// load_weight, for weights that are no constants.
void write_narrow_weights(ContractionWriter& writer);

/// For each block of 32 channels, and each k-tile of `vectors` vectors of terms, a row for each
/// channel, in the order that fragments.cl deals them. An item's sums in `vector_blocks` blocks are
/// neighbours.
void pack_in_k_tiles(ContractionWriter& writer, int64_t vectors, int64_t vector_blocks = 1);

}  // namespace ocellus::opencl
