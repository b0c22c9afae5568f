// A file's own pages in memory, which stay the same whatever happens to the file.
//
// A plain mapping does not: a program that writes into the file changes it, and one that truncates
// the file makes it raise SIGBUS. So Linux maps a file under a lease (fcntl(2)), for which the
// kernel holds up any writer until the mapping has been swapped for a copy. Windows can make no
// such swap, and lets nobody replace a file that is mapped, so it maps none.
#pragma once

#include "graph/base/system/file.h"
#include "graph/base/system/pages.h"

namespace ocellus::os {

/// Takes the file and maps it, or else leaves it and gives nothing.
Pages map_under_lease(File& file);
void end_lease(Pages mapped);

/// Takes the pages of `part` out of the process's resident memory, until they are next read.
void release_leased(Pages mapped, std::span<const std::byte> part);

}  // namespace ocellus::os
