// Small networks that reach each kind of Contraction, for the tests of passes and of kernels.
#pragma once

#include "tests/support/testing.h"

namespace ocellus::testing {

/// A stem, a depthwise and a pointwise layer, a gate, two branches and a classifier.
TestGraph small_classifier(int64_t batch, int64_t side);

/// Projections and attention over 3 heads, by the Attention operator or spelled out.
TestGraph small_transformer(int64_t tokens, int64_t features, bool spelled_out);

/// The largest relative L2 error among the tensors.
double relative_error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected);

}  // namespace ocellus::testing
