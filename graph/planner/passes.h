// The planner's passes. plan.cpp gives their order. Each keeps the program's results, and leaves
// its primitives in topological order.
#pragma once

#include "graph/planner/device_traits.h"
#include "graph/planner/launches.h"
#include "graph/primitives/status.h"

namespace ocellus {

/// Drops the primitives and the constants that no output depends on.
void remove_dead_code(Program& program);

/// Evaluates primitives that read constants alone, and turns single constants into literals.
/// Quantised weights are left as they are.
void fold_constants(Program& program, const DeviceTraits& device = {});

/// For a device without f64: pins the sizes of the f64 work that needs only constants and sizes,
/// such as a table of positions, and evaluates it.
void fold_doubles(Program& program);

/// Replaces each Map that has a serial form by that, and so drops the Maps that led up to it.
void take_serial_forms(Program& program);

/// Makes one Map of the slices of a tensor that a concat puts together again, in order or rolled.
void join_slices(Program& program);

/// Has a concat that repeats the parts of an earlier one copy that instead.
void nest_concats(Program& program);

/// Makes one Map of the parts of a concat that take every other element of one Map's result.
void join_phases(Program& program);

/// Substitutes views and quantised weights into their readers, and element-wise Maps into their
/// only reader.
void inline_free_maps(Program& program);

/// Substitutes a Map or a Reduce into its readers where recomputing it costs less than storing it.
void inline_cheap_maps(Program& program, const DeviceTraits& device);

/// Moves a Map into the store of whatever writes its input, if it reads each element once and is
/// the only reader.
void fuse_into_stores(Program& program);

/// Makes a lookup in a table of each expensive function from one 8-bit value to another, and drops
/// those that change nothing.
void tabulate_byte_functions(Program& program);

/// Gives each Contraction of 8-bit tensors the operands that the device multiplies fastest, and
/// moves what the zero points then add into its store. Every sum stays exact.
void choose_integer_operands(Program& program, const DeviceTraits& device);

/// Folds what scales a Contraction's channels by constants, such as batch norm, into its weights.
/// A scale stays in the store if halves could not hold the weights with it.
void fold_scales_into_weights(Program& program, const DeviceTraits& device);

/// Makes a convolution of a picture whose pixels are repeated into smaller ones of the original, if
/// that saves more than their launches cost.
void fold_upsampling(Program& program, const DeviceTraits& device);

/// Drops a convolution's outer taps if they lie in the padding for every pixel.
void trim_windows(Program& program);

/// Makes a depthwise convolution in three dimensions a sum of some in two.
void split_deep_depthwise(Program& program);

/// Makes an Attention of a matrix product, a softmax of its rows, and a second product, if that is
/// faster or the scores are large.
void fuse_attention(Program& program, const DeviceTraits& device);

/// Makes one Contraction of those that compute an Attention's operands from the same input.
void join_projections(Program& program, const DeviceTraits& device);

/// Makes one Contraction of two 1x1 layers whose results are added.
void join_summed_layers(Program& program);

/// Has a pointwise Contraction compute its own input, if that is a depthwise convolution or a
/// gating.
void fuse_into_inputs(Program& program, const DeviceTraits& device);

/// Gives a convolution with few input channels a copy of its input that has whole vectors of them.
void pack_pictures(Program& program, const DeviceTraits& device);

/// Lays out a Recurrence's constant matrices so that the items of a GPU read them side by side.
void interleave_recurrent_weights(Program& program);

/// Takes a variance across a tensor's layout, and its mean, from one pass over runs of pixels.
void split_moments(Program& program);

/// Takes a long reduction with few rows in parts, so that many compute units share it. It starts
/// with split_moments.
void split_long_reductions(Program& program, const DeviceTraits& device);

/// Stores as f16 the tensors between Contractions, and lets those take their weights as f16. Sums
/// that could pass its range, what normalisations read, and a network's last layers' results stay
/// f32.
void store_halves(Program& program);

/// Gives a RangeWatch to each primitive in which f16 could lose a value, and lists those faults.
Status watch_halves(Program& program, const DeviceTraits& device);

/// Clears the flags of those before the first, and after the last makes an output of their status.
void gather_flags(Program& program, std::vector<PlannedLaunch>& launches,
                  const DeviceTraits& device);

/// Brings small primitives that need nothing of each other together, and gives the launches that
/// they then share.
std::vector<PlannedLaunch> join_siblings(Program& program, const CostModel& costs);

/// Reorders the primitives if that lowers the peak of live bytes.
void order_for_memory(Program& program);

/// Removes copies into a concat or an output: the source's writers and readers use that place.
/// Runs after ordering, since readers then depend on only a part of a tensor.
void write_in_place(Program& program);

/// Lets the larger kernels that write a list with a live count leave its other rows undone.
void skip_dead_rows(Program& program);

/// Gives each intermediate tensor its strides.
void choose_layouts(Program& program, const DeviceTraits& device = {});

}  // namespace ocellus
