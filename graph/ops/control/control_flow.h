// If, Loop and Scan have no lowering of their own: graph/regions/ makes statements of them.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// The operators that turn a Scan into a loop. No file can name them.
struct ScanParts {
  Operator length;  ///< The extent that its inputs share along their `axes`.
  Operator slice;   ///< Of input 0 along `axis`, at the iteration that input 1 gives.
  Operator output;  ///< Moves the iterations from the first axis to `axis`.
};

const ScanParts& scan_parts();

}  // namespace ocellus
