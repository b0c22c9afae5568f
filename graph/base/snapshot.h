// A file's contents in memory, which stay the same whatever happens to the file.
//
// A plain mapping does not: a program that writes into the file changes it, and one that truncates
// the file makes it raise SIGBUS. A copy does, but takes time and memory. So a file is mapped under
// a lease (fcntl(2)), for which the kernel holds up any writer until the mapping has been swapped
// for a copy. Where there is no lease to be had, the file is copied at once.
#pragma once

#include "graph/base/descriptor.h"
#include "graph/base/files.h"

namespace ocellus {

/// Of a regular file that is open for reading.
MappedFile take_snapshot(std::unique_ptr<Descriptor> file);

}  // namespace ocellus
