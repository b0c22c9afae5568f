// A file's contents in memory, which stay the same whatever happens to the file. A large file is
// mapped under a lease (system/leases.h) where one can be had. Any other is copied at once.
#pragma once

#include "graph/base/files.h"
#include "graph/base/system/file.h"

namespace ocellus {

/// Of a regular file that is open for reading.
MappedFile take_snapshot(os::File file);

}  // namespace ocellus
