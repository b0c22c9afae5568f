#pragma once

#include "graph/model/definition.h"
#include "graph/ops/operator.h"

namespace ocellus {

/// Of a user's operator that has a kernel or a function. Throws if its shape rule is wrong. It
/// lists no attributes, since they are checked when a node is defined.
Operator custom_entry(const CustomOperator& custom);

}  // namespace ocellus
