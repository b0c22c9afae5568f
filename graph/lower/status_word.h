// From the checks that operators ask for to one status word.
#pragma once

#include "graph/lower/host_values.h"
#include "graph/ops/checks.h"
#include "graph/primitives/status.h"

namespace ocellus {

/// A check, and what the lowering knows of the node that asked for it.
struct NodeCheck {
  Check check;
  Fault fault;
  /// If set, a bool without which the node's results are dropped.
  std::optional<Value> condition;
  /// The node's. A check matters only if one of them does.
  std::vector<TensorId> results;
};

/// Adds the primitives that compute the word, for a program that has its other outputs. Nothing if
/// no check can fail.
std::optional<std::pair<Value, Status>> add_status_word(Surroundings& around, HostValues& host,
                                                        const std::vector<NodeCheck>& checks);

}  // namespace ocellus
