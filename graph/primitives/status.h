// How a run reports that it has no right answer.
#pragma once

#include <string>
#include <vector>

namespace ocellus {

/// Something that can go wrong in a run.
struct Fault {
  std::vector<int> nodes;  ///< The positions of the graph's nodes that it would be of.
  std::string cause;
};

/// The meaning of a status word, which is an i32 output. 0 says that all is well, and n names the
/// n-th fault from the end, so that the largest of several words names the earliest fault.
using Status = std::vector<Fault>;

}  // namespace ocellus
