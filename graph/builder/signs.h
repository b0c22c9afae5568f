// The nodes that a sign such as + stands for.
#pragma once

#include "graph/builder/draft.h"

namespace ocellus {

/// `sign` is one of C++'s, or for those of Python's that differ from them "truediv", "floordiv",
/// "mod", "pow" or "matmul".
std::string add_sign(GraphDraft& draft, std::string_view sign, const DraftOperand& a,
                     const DraftOperand& b);

/// The complement of bools, or of an integer's bits.
std::string add_complement(GraphDraft& draft, const std::string& x);

}  // namespace ocellus
