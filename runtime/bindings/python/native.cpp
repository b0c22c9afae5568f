// The native part of the Python package. It deals in bytes and names; ocellus/*.py adds NumPy.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <ocellus/import.h>
#include <ocellus/ocellus.h>

#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "runtime/import/frames.h"
#include "runtime/option_names.h"

namespace ocellus::python {
namespace {

namespace nb = nanobind;
using WithoutLock = nb::call_guard<nb::gil_scoped_release>;
using Array = nb::ndarray<nb::ro, nb::device::cpu>;
/// Each input's name, the name of its type, and its elements.
using Arrays = std::vector<std::tuple<std::string, std::string, Array>>;

/// Names come from the model, and need not be valid UTF-8.
nb::object to_text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

template <class Enum, size_t Count>
Enum choose(std::string_view what, const std::array<std::string_view, Count>& names,
            const std::string& name) {
  if (const auto value = enum_named<Enum>(names, name)) return *value;
  fail(ErrorCode::InvalidInput, "{} must be one of {}, not '{}'", what, join(names), name);
}

FrameSource to_source(const std::string& format, const std::string& matrix,
                      const std::string& range) {
  return {choose<PixelFormat>("source", kPixelFormatNames, format),
          choose<YuvMatrix>("matrix", kMatrixNames, matrix),
          choose<YuvRange>("range", kRangeNames, range)};
}

std::vector<Input> to_inputs(const Arrays& arrays) {
  std::vector<Input> inputs;
  for (const auto& [name, type, array] : arrays) {
    Shape shape;
    Strides strides;
    for (size_t axis = 0; axis < array.ndim(); ++axis) {
      shape.push_back(static_cast<int64_t>(array.shape(axis)));
      strides.push_back(array.stride(axis) * static_cast<int64_t>(array.itemsize()));
    }
    inputs.push_back(
        {name, TensorView(parse_data_type(type).value(), array.data(), shape, strides)});
  }
  return inputs;
}

/// For each output its type, its shape, and its bytes without a copy; None if it stayed on the
/// device.
nb::list to_list(const Outputs& outputs) {
  nb::list list;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs.is_on_host(i)) {
      list.append(nb::none());
      continue;
    }
    auto* tensor = new Tensor(outputs[i]);
    const nb::capsule owner(tensor, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
    // Each run's tensors are new, so the caller may write to them.
    const nb::ndarray<nb::numpy, std::uint8_t> bytes(const_cast<void*>(tensor->data()),
                                                     {tensor->bytes().size()}, owner);
    list.append(nb::make_tuple(to_text(name_of(tensor->type())), tensor->shape(), bytes));
  }
  return list;
}

nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list list;
  for (const TensorInfo& tensor : tensors) {
    nb::list shape;
    for (const auto& [size, name] : tensor.shape.value_or(std::vector<Dimension>()))
      shape.append(size ? nb::cast(*size) : name.empty() ? nb::none() : to_text(name));
    list.append(nb::make_tuple(to_text(tensor.name), to_text(name_of(tensor.type)),
                               tensor.shape ? nb::object(shape) : nb::none(), tensor.scale,
                               tensor.zero_point, tensor.mean, tensor.std));
  }
  return list;
}

nb::tuple describe_device(const DeviceInfo& device) {
  constexpr std::array<std::string_view, 4> kKinds = {"gpu", "cpu", "other", "reference"};
  return nb::make_tuple(to_text(device.name), to_text(name_in(kKinds, device.kind)),
                        to_text(device.platform), to_text(device.driver), device.compute_units,
                        device.memory_bytes, device.vendor);
}

nb::tuple quantise_on(const Model& model, const std::vector<Arrays>& samples, double wanted_error,
                      const std::string& device) {
  const auto get = [&](size_t number) {
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, view] : to_inputs(samples[number]))
      tensors.emplace(name, Tensor(std::get<TensorView>(view)));
    return tensors;
  };
  const Quantised result = [&] {
    const nb::gil_scoped_release unlocked;
    return quantise(model, {samples.size(), get}, {wanted_error, {.device = device}});
  }();
  nb::list layers;
  for (const auto& [name, error, stays_float] : result.layers)
    layers.append(nb::make_tuple(to_text(name), error, stays_float));
  return nb::make_tuple(result.model, result.error, layers);
}

/// What is empty or unset stays as is usual.
struct PreprocessingEdits {
  std::vector<float> mean;
  std::vector<float> deviation;
  std::optional<std::string> order;
  std::vector<std::string> inputs;
  FrameSource source;
  std::optional<std::string> fit;
  std::optional<float> pad;
  std::optional<bool> antialias;
  bool batch;

  Preprocessing applied_to(Preprocessing how) const {
    if (!mean.empty()) how.mean = mean;
    if (!deviation.empty()) how.std = deviation;
    if (order) how.order = choose<ChannelOrder>("order", kOrderNames, *order);
    if (fit) how.fit = choose<Fit>("fit", kFitNames, *fit);
    how.inputs = inputs;
    how.source = source;
    how.pad = pad.value_or(how.pad);
    how.antialias = antialias.value_or(how.antialias);
    how.batch = batch;
    return how;
  }
};

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static(
          "load",
          [](const std::filesystem::path& path, const std::vector<std::filesystem::path>& folders,
             const std::string& signature) { return import_model(path, {folders, signature}); },
          WithoutLock())
      .def_static("from_bytes",
                  [](const nb::bytes& contents) {
                    const std::span bytes(static_cast<const std::byte*>(contents.data()),
                                          contents.size());
                    const nb::gil_scoped_release unlocked;
                    return import_bytes(bytes);
                  })
      .def("to_bytes",
           [](const Model& model) {
             const std::vector<std::byte> bytes = model.to_bytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("save", &Model::save, WithoutLock())
      .def("inputs", [](const Model& model) { return describe(model.inputs()); })
      .def("outputs", [](const Model& model) { return describe(model.outputs()); })
      .def("labels",
           [](const Model& model) {
             nb::list labels;
             for (const std::string& label : model.labels()) labels.append(to_text(label));
             return labels;
           })
      .def("operator_counts", &Model::operator_counts)
      .def("weight_bytes", &Model::weight_bytes)
      .def("with_shapes", &Model::with_shapes)
      .def("with_inputs", &Model::with_inputs)
      .def("with_outputs", &Model::with_outputs)
      .def("with_labels", &Model::with_labels)
      .def("quantise", &quantise_on)
      .def("with_source",
           [](const Model& model, const FrameSource& source) { return with_source(model, source); })
      .def("with_preprocessing",
           [](const Model& model, const PreprocessingEdits& edits) {
             return with_preprocessing(model, edits.applied_to({.mean = {}, .std = {}}));
           })
      .def(
          "with_detection",
          [](const Model& model, const std::string& family, std::optional<float> score,
             std::optional<float> iou, std::optional<int64_t> max_boxes, bool across_classes,
             bool full_masks, const PreprocessingEdits& edits) {
            const auto chosen = choose<DetectorFamily>("family", kFamilyNames, family);
            return with_detection(model, {chosen, score, iou, max_boxes, across_classes, full_masks,
                                          edits.applied_to(usual_preprocessing(model, chosen))});
          },
          nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
          nb::arg());
  nb::class_<PreprocessingEdits>(module, "Preprocessing")
      .def(nb::init<std::vector<float>, std::vector<float>, std::optional<std::string>,
                    std::vector<std::string>, FrameSource, std::optional<std::string>,
                    std::optional<float>, std::optional<bool>, bool>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none(), nb::arg().none(), nb::arg());
  nb::class_<FrameSource>(module, "FrameSource").def(nb::new_(&to_source));
}

void bind_session(nb::module_& module) {
  nb::class_<PendingOutputs>(module, "PendingOutputs").def("get", [](PendingOutputs& shared) {
    // Taken while the lock is held, so that two threads cannot both wait for it.
    return to_list([pending = std::move(shared)]() mutable {
      const nb::gil_scoped_release unlocked;
      return pending.get();
    }());
  });
  nb::class_<Session>(module, "Session")
      .def(nb::new_([](const Model& model, const std::string& device, const std::string& precision,
                       const std::optional<std::filesystem::path>& cache, int64_t cache_limit,
                       size_t max_plans, std::optional<std::uint64_t> seed, bool chains,
                       const std::string& self_check, double max_launch_ms) {
             const auto chosen = choose<Precision>("precision", kPrecisionNames, precision);
             const auto when = choose<SelfCheck>("self_check", kSelfCheckNames, self_check);
             const nb::gil_scoped_release unlocked;
             return Session(model, {.device = device,
                                    .precision = chosen,
                                    .cache_dir = cache,
                                    .cache_limit_bytes = cache_limit,
                                    .max_plans = max_plans,
                                    .seed = seed,
                                    .chains = chains,
                                    .self_check = when,
                                    .max_launch_ms = max_launch_ms});
           }),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("device", [](const Session& session) { return describe_device(session.device()); })
      .def(
          "counters",
          [](const Session& session) {
            const SessionCounters all = session.counters();
            return std::tuple(all.programs_compiled, all.programs_loaded, all.device_allocations,
                              all.uploads, all.downloads, all.launches, all.waits);
          },
          WithoutLock())
      .def(
          "prepare", [](Session& session, const InputShapes& shapes) { session.prepare(shapes); },
          WithoutLock())
      .def(
          "feed_back",
          [](Session& session, const std::string& output, const std::string& input) {
            session.feed_back(output, input);
          },
          WithoutLock())
      .def("reset_state", &Session::reset_state, WithoutLock())
      .def(
          "submit",
          [](Session& session, const Arrays& arrays) { return session.submit(to_inputs(arrays)); },
          WithoutLock())
      .def("run",
           [](Session& session, const Arrays& arrays) {
             return to_list([&] {
               const nb::gil_scoped_release unlocked;
               return session.run(to_inputs(arrays));
             }());
           })
      .def(
          "benchmark",
          [](Session& session, const Arrays& arrays, int runs) {
            const Timings timings = session.benchmark(to_inputs(arrays), runs);
            return std::tuple(timings.latency_ms, timings.device_latency_ms);
          },
          WithoutLock())
      .def(
          "tune",
          [](Session& session, const Arrays& arrays, double seconds) {
            const TuneResult result = session.tune(to_inputs(arrays), {seconds});
            return std::tuple(result.tried, result.improved, result.before_ms, result.after_ms);
          },
          WithoutLock());
}

nb::list describe_devices() {
  nb::list list;
  for (const DeviceInfo& device : list_devices()) list.append(describe_device(device));
  return list;
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array<std::string_view, 5> kCodes = {"io", "invalid_model", "unsupported",
                                                      "invalid_input", "device"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("ocellus._types").attr("Error");
    PyErr_SetObject(type.ptr(), type(to_text(error.what()), name_in(kCodes, error.code())).ptr());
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
  module.def("list_devices", describe_devices);
  module.def("list_signatures", ocellus::list_signatures);
  bind_model(module);
  bind_session(module);
}
