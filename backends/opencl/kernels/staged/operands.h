// How the operands of staged.cl reach its register tile.
#pragma once

#include "backends/opencl/kernels/contraction/writer.h"

namespace ocellus::opencl {

/// How an item copies its input. staged.cl has the same numbers.
enum class Staging : std::uint8_t {
  Pixels,   ///< Each pixel's depths, in vectors.
  Rows,     ///< Whole rows of pixels with their few depths, as they lie in memory.
  Planes,   ///< The rows of each depth, which the patch keeps apart.
  InPlace,  ///< It copies nothing, and the tile loads from the tensor.
  Taps,     ///< As Pixels, but for one tap of a dilated window at a time.
};

/// What the input's layout allows for a layer as make_layer gives it.
struct InputLayout {
  Staging copy = Staging::Pixels;
  int64_t pixels_in_place = 0;  ///< The most that a tile should load InPlace; 0 if it cannot.
};
InputLayout input_layout_of(const Work& work, const Contraction& contraction);

/// Whether the weights are no constants, and have neighbouring depths side by side, not channels.
bool has_transposed_weights(const Program& program, const Contraction& contraction);

/// load_input. Its vectors have `width` lanes: along the rows if those are staged, else of depths.
void write_staged_input(ContractionWriter& writer, Staging staging, int64_t width);

/// load_weight, whose vectors have `lane_depths` neighbouring depths of each of `width` channels.
/// Its `depth` counts such runs.
void write_weight_runs(ContractionWriter& writer, int64_t lane_depths, int64_t width,
                       int64_t block_vectors);

/// SUMS, the type of such a vector; TERM, that of the inputs which it meets, with LOAD_TERM and
/// REPEATED; and `fold`, which adds up each channel's lanes.
void write_lane_functions(ContractionWriter& writer, int64_t lane_depths, int64_t width);

/// load_weight_depths, which gives `width` depths of one channel.
void write_weight_depths(ContractionWriter& writer, int64_t width);

}  // namespace ocellus::opencl
