#include <atomic>

#include "graph/base/call_limits.h"
#include "runtime/bindings/python/native.h"
#include "runtime/option_names.h"
#include "runtime/session_options.h"

namespace ocellus::python {
namespace {

nb::list describe_options() {
  constexpr std::array<std::string_view, 4> kKinds = {"plain", "path", "switch", "bytes"};
  nb::list list;
  for (const SessionOption& option : session_options()) {
    list.append(nb::make_tuple(to_text(option.name),
                               nb::make_tuple(name_in(kKinds, option.field.kind), option.flag(),
                                              option.field.placeholder, to_text(option.help))));
  }
  return list;
}

/// None for an output that stayed on the device.
nb::list to_list(const Outputs& outputs) {
  nb::list list;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs.is_on_host(i)) {
      list.append(nb::none());
      continue;
    }
    list.append(describe_tensor(outputs[i]));
  }
  return list;
}

/// What another thread sets to end a run.
struct StopFlag {
  std::atomic<bool> is_set = false;
};

nb::list run_within(Session& session, const Arrays& arrays, int64_t threads, const StopFlag& stop) {
  return to_list(interruptible([&] {
    const CallLimits limits(threads, [&] { return stop.is_set.load(); }, kTerminateFlag);
    return session.run(to_inputs(arrays));
  }));
}

nb::tuple describe_plan(const PlanInfo& plan) {
  nb::list kernels;
  for (const KernelInfo& kernel : plan.kernels) {
    nb::list nodes;
    for (const std::string& node : kernel.nodes) nodes.append(to_text(node));
    kernels.append(nb::make_tuple(kernel.kind, nodes, kernel.operators, kernel.shape,
                                  kernel.schedule, kernel.operations, kernel.bytes));
  }
  return nb::make_tuple(kernels, describe(plan.outputs), plan.launches, plan.pool_bytes,
                        plan.peak_live_bytes, plan.constant_bytes);
}

nb::tuple take_profile(Session& session, const Arrays& arrays, int runs) {
  const Profile own = interruptible([&] { return session.profile(to_inputs(arrays), runs); });
  return nb::make_tuple(own.upload_ms, own.compute_ms, own.download_ms, own.kernel_ms, own.uploads,
                        own.downloads, own.waits, own.ceilings.gflops,
                        own.ceilings.gigabytes_per_second);
}

nb::object find_difference(const Model& model, const Arrays& arrays,
                           const SessionOptions& options) {
  const std::optional<Difference> found =
      interruptible([&] { return verify(model, to_inputs(arrays), options); });
  if (!found) return nb::none();
  return nb::make_tuple(to_text(found->node), to_text(found->tensor), found->error);
}

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<PendingOutputs>(module, "PendingOutputs").def("get", [](PendingOutputs& shared) {
    // Taken while the lock is held, so that two threads cannot both wait for it.
    return to_list([pending = std::move(shared)]() mutable {
      const Unlocked released;
      return pending.get();
    }());
  });
  nb::class_<SessionOptions>(module, "SessionOptions")
      .def(nb::init<>())
      // In bytes, since a path need not be UTF-8.
      .def("set", [](SessionOptions& options, const std::string& name, const nb::bytes& text) {
        session_option(name).set(options, {text.c_str(), text.size()});
      });
  module.def("session_options", &describe_options);
  module.attr("flag_bytes") = kFlagBytes;
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const StopFlag& flag) { return flag.is_set.load(); },
          [](StopFlag& flag, bool is_set) { flag.is_set = is_set; });
  module.def("verify", &find_difference);
  nb::class_<Session>(module, "Session")
      .def("__init__",
           [](Session* self, const Model& model, const SessionOptions& options) {
             interruptible([&] { new (self) Session(model, options); });
           })
      .def("device",
           [](const Session& session) {
             return describe_device(unlocked([&] { return session.device(); }));
           })
      .def(
          "counters",
          [](const Session& session) {
            const SessionCounters all = session.counters();
            return std::tuple(all.programs_compiled, all.programs_loaded, all.device_allocations,
                              all.uploads, all.downloads, all.launches, all.waits, all.host_runs,
                              all.device_runs);
          },
          WithoutLock())
      .def("prepare",
           [](Session& session, const InputShapes& shapes) {
             interruptible([&] { session.prepare(shapes); });
           })
      .def(
          "feed_back",
          [](Session& session, const std::string& output, const std::string& input) {
            session.feed_back(output, input);
          },
          WithoutLock())
      .def("reset_state", &Session::reset_state, WithoutLock())
      .def("allocate_pinned",
           [](Session& session, size_t bytes) {
             const PinnedBuffer buffer = unlocked([&] { return session.allocate_pinned(bytes); });
             return to_bytes(buffer, buffer.data(), bytes);
           })
      .def("submit",
           [](Session& session, const Arrays& arrays) {
             return interruptible([&] { return session.submit(to_inputs(arrays)); });
           })
      .def("run",
           [](Session& session, const Arrays& arrays) {
             return to_list(interruptible([&] { return session.run(to_inputs(arrays)); }));
           })
      .def("run_within", &run_within)
      .def("benchmark",
           [](Session& session, const Arrays& arrays, int runs) {
             const Timings timings =
                 interruptible([&] { return session.benchmark(to_inputs(arrays), runs); });
             return std::tuple(timings.latency_ms, timings.device_latency_ms);
           })
      .def("plan",
           [](Session& session, const Arrays& arrays) {
             return describe_plan(interruptible([&] { return session.plan(to_inputs(arrays)); }));
           })
      .def("profile", &take_profile)
      .def("tune", [](Session& session, const Arrays& arrays, double seconds) {
        const TuneResult result =
            interruptible([&] { return session.tune(to_inputs(arrays), {seconds}); });
        return std::tuple(result.tried, result.improved, result.before_ms, result.after_ms);
      });
}

}  // namespace ocellus::python
