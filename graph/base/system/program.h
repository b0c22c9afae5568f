// For a program's own use, not a library's: its arguments, its streams, and Ctrl-C.
#pragma once

#include <chrono>
#include <csignal>

namespace ocellus::os {

/// Call this first in `main`. The arguments are then UTF-8, and the standard streams binary.
void start_program(int& argc, char**& argv);

/// From here on Ctrl-C calls `handler` with SIGINT, and any other request to end with another
/// signal's number. It may do only what a signal handler may.
void handle_interruptions(void (*handler)(int));

/// Likewise, even if the program was started to ignore them. A write to a pipe whose reader has
/// gone is then an ordinary failure.
void handle_interruptions_always(void (*handler)(int));

/// Ends the process as that interruption does by default, so that a shell's loop ends too.
[[noreturn]] void die_of(int signal);

constexpr std::chrono::milliseconds kInterruptionGrace{500};

/// Likewise, after that time.
void die_soon_of(int signal);

/// Until they have all ended, on a system that does not end them with the process.
void wait_for_children();

}  // namespace ocellus::os
