// Giving up the GIL, in a thread that may outlive the interpreter.
//
// Before 3.14, Python ends a daemon thread that asks for the GIL at shutdown with pthread_exit.
// That unwinds the stack, and aborts the process at the first C++ frame that must not throw.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>

namespace ocellus::python {

/// If Python ends the thread within `action`, the thread sleeps until the process has gone, as it
/// does from 3.14 on. `action` must not throw, and must own no Python object.
void outlast_interpreter(const std::function<void()>& action);

/// Releases the GIL while it lives.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    outlast_interpreter([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

using WithoutLock = nanobind::call_guard<Unlocked>;

template <class Action>
auto unlocked(const Action& action) {
  const Unlocked released;
  return action();
}

/// Calls `module.function(first, second)`, with the GIL held. Python code may give the GIL up at
/// any point. The result is empty if an exception is set.
nanobind::object call_python(const char* module, const char* function, nanobind::handle first,
                             nanobind::handle second);

}  // namespace ocellus::python
