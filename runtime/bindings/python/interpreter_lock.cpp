#include "runtime/bindings/python/interpreter_lock.h"

#include <thread>

namespace ocellus::python {

// Within a caller that must not throw, the compiler could drop the clean-up.
[[gnu::noinline]] void outlast_interpreter(const std::function<void()>& action) {
  // A catch would abort if the thread were handling an exception already.
  struct Sleeper {
    bool is_unwinding = true;
    ~Sleeper() {
      while (is_unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } sleeper;
  action();
  sleeper.is_unwinding = false;
}

nanobind::object call_python(const char* module, const char* function, nanobind::handle first,
                             nanobind::handle second) {
  PyObject* result = nullptr;
  outlast_interpreter([&] {
    PyObject* imported = PyImport_ImportModule(module);
    if (imported == nullptr) return;
    result = PyObject_CallMethod(imported, function, "OO", first.ptr(), second.ptr());
    Py_DECREF(imported);
  });
  return nanobind::steal(result);
}

}  // namespace ocellus::python
