// A Contract of narrow integers, as staged.cl sees it: its depth is counted in words of 32 bits,
// and one instruction multiplies all the depths in a word.
#pragma once

#include "backends/opencl/kernels/contract/writer.h"

namespace ocellus::opencl {

/// With its depth in words. Its expressions are then of no use.
Primitive with_depth_in_words(Primitive primitive);

/// What ContractWriter::write_functions writes for other Contracts. An input's vector has
/// `input_words`.
void write_word_functions(ContractWriter& writer, int64_t input_words, VectorAxis channels,
                          int64_t block_vectors);

}  // namespace ocellus::opencl
