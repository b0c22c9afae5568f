// Random graphs whose input has open dimensions.
#pragma once

#include "tests/support/testing.h"

namespace ocellus::testing {

struct OpenGraph {
  /// It has one input, of rank 1 to 6.
  TestGraph test;
  /// To run it at. It takes the first three. The others hold 0, 1 or 2, which a node may refuse.
  std::vector<Shape> shapes;
};

/// Up to `steps` random operators. `largest` bounds the extents.
OpenGraph random_open_graph(unsigned seed, int steps = 8, int64_t largest = 40);

/// Runs every shape in one session. Each must give what the reference backend gives, which lowers
/// for the exact shape, or be refused by both.
void expect_right_at_every_size(const OpenGraph& open, const SessionOptions& options);

}  // namespace ocellus::testing
