#pragma once

#include "tests/support/testing.h"

namespace ocellus::testing {

/// Compares a run with the reference backend's, as all_agree does. A random graph may magnify
/// rounding, by a softmax of large values or by a difference of near ones. So in fp16 an element
/// may also be off by twice what noise of the size of that rounding, in every layer's operands,
/// does to it on the reference backend; but never by more than a hundredth of its tensor's largest.
::testing::AssertionResult agrees_with_reference(const TestGraph& test,
                                                 const SessionOptions& options);

}  // namespace ocellus::testing
