// The interpreter of primitives: it folds constants, and it is the reference backend.
// It takes no run-time sizes.
#pragma once

#include "graph/interpreter/row_evaluator.h"
#include "graph/primitives/program.h"

namespace ocellus {

/// Computes the elements of `output` that `primitive` writes.
void evaluate(const Primitive& primitive, const TensorLookup& lookup, const NewTensor& output);

/// Runs a whole program. Every tensor is row-major here, whatever its planned strides.
std::vector<Tensor> evaluate(const Program& program, const std::vector<TensorView>& inputs);

/// Looks up the program's constants.
TensorLookup constants_of(const Program& program);

// What the kernels of the same names are compared with.

/// The accumulator at each point of its extents.
Tensor evaluate_attention(const Attention& attention, const TensorLookup& lookup);

void evaluate_pyramid_level(const PyramidLevel& level, const Tensor& source,
                            const NewTensor& output);

void evaluate_selection(const Selection& selection, const TensorLookup& lookup,
                        const NewTensor& output);

void evaluate_sort(const Sort& sort, const TensorLookup& lookup, const NewTensor& output);

}  // namespace ocellus
