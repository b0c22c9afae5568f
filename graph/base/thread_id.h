#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace ocellus {

/// glibc has no gettid before 2.30, and the wheel is built for 2.28.
inline pid_t own_thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

}  // namespace ocellus
