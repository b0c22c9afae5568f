#pragma once

#include "graph/ops/operator.h"

namespace ocellus {

void add_ports(Operators& table);

}  // namespace ocellus
