// A Contraction of narrow integers, with its depth counted in words of 32 bits. One instruction
// multiplies all the depths in a word.
#pragma once

#include "backends/opencl/kernels/contraction/writer.h"

namespace ocellus::opencl {

/// With its depth in words. Its expressions are then of no use.
Primitive with_depth_in_words(Primitive primitive);

/// What ContractionWriter::write_input_loader writes for other Contractions. An input's vector has
/// `words`, and a vector of sums has `width`.
void write_input_words(ContractionWriter& writer, const Target& target, int64_t words,
                       int64_t width);

/// ContractionWriter::write_functions, for a Contraction in words or any other. An input's vector
/// has `input_words`, which for other types are depths.
void write_word_functions(ContractionWriter& writer, const Target& target, int64_t input_words,
                          int64_t width, int64_t block_vectors,
                          WeightOrder order = WeightOrder::TapsThenDepth);

}  // namespace ocellus::opencl
