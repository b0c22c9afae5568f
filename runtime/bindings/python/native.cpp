// The native part of the Python package. It deals in bytes and names; ocellus/*.py adds NumPy.
#include "runtime/bindings/python/native.h"

#include <ocellus/import.h>

#include "backends/driver_life.h"
#include "graph/base/system/machine.h"
#include "runtime/option_names.h"

namespace ocellus::python {
namespace {

nb::list describe_devices() {
  nb::list list;
  for (const DeviceInfo& device : list_devices()) list.append(describe_device(device));
  return list;
}

/// The sink itself stays in Python, so that no thread without the lock holds a reference to it.
void route_log(const std::optional<std::string>& least) {
  static constexpr std::array<std::string_view, 3> kLevels = {"debug", "info", "warning"};
  if (!least) return set_log_sink({});
  set_log_sink(
      [](LogLevel level, std::string_view message) {
        // The sink may block, or its thread be put to sleep at shutdown.
        const OutsideDriver in_python;
        if (Py_IsInitialized() == 0) return;
        PyGILState_STATE state{};
        outlast_interpreter([&] { state = PyGILState_Ensure(); });
        if (!call_python("ocellus._log", "deliver", to_text(name_in(kLevels, level)),
                         to_text(message)))
          outlast_interpreter([] { PyErr_WriteUnraisable(nullptr); });
        PyGILState_Release(state);
      },
      choose<LogLevel>("least", kLevels, *least));
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array<std::string_view, 5> kCodes = {"io", "invalid_model", "unsupported",
                                                      "invalid_input", "device"};
  const auto raise = [&](const char* message, ErrorCode code) {
    const nb::object raised = call_python("ocellus._operators", "make_error", to_text(message),
                                          to_text(name_in(kCodes, code)));
    if (raised) PyErr_SetObject(raised.type().ptr(), raised.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise(error.what(), error.code());
  } catch (const Stopped& stopped) {
    raise(stopped.what(), ErrorCode::Device);
  }
}

}  // namespace
}  // namespace ocellus::python

NB_MODULE(_native, module) {
  using namespace ocellus::python;
  // A session in a global, or in a daemon thread, is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_error);
  module.attr("version") = to_text(ocellus::version());
  module.attr("interrupt_test") = reinterpret_cast<std::uintptr_t>(&has_pending_interrupt);
  module.attr("interrupt_reason") = to_text(ocellus::kCtrlC);
  module.def("list_devices", describe_devices);
  module.def("list_signatures", ocellus::list_signatures);
  module.def("route_log", route_log, nb::arg().none());
  module.def("usable_cores", ocellus::usable_cores);
  module.def("watch_for_exit", ocellus::watch_for_exit);
  bind_model(module);
  bind_builder(module);
  bind_operators(module);
  bind_session(module);
  bind_frames(module);
  bind_predictor(module);
}
