#include <nanobind/stl/variant.h>
#include <ocellus/import.h>

#include "graph/model/labels.h"
#include "runtime/bindings/python/native.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/import/detectors/frigate.h"
#include "runtime/import/frames.h"
#include "runtime/import/preprocessing.h"
#include "runtime/model_access.h"

namespace ocellus::python {
namespace {

FrameSource to_source(const std::string& format, const std::string& matrix,
                      const std::string& range) {
  return {choose<PixelFormat>("source", kPixelFormatNames, format),
          choose<YuvMatrix>("matrix", kMatrixNames, matrix),
          choose<YuvRange>("range", kRangeNames, range)};
}

nb::tuple quantise_on(const Model& model, const std::vector<Arrays>& samples, double wanted_error,
                      const std::string& device) {
  const auto get = [&](size_t number) {
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, view] : to_inputs(samples[number]))
      tensors.emplace(name, Tensor(std::get<TensorView>(view)));
    return tensors;
  };
  const Quantised result = interruptible(
      [&] { return quantise(model, {samples.size(), get}, {wanted_error, {.device = device}}); });
  const auto describe_channel = [](const ChannelError& worst) {
    return nb::make_tuple(to_text(worst.tensor), worst.channel, worst.error);
  };
  nb::list layers;
  for (const auto& [name, error, stays_float, worst] : result.layers)
    layers.append(nb::make_tuple(to_text(name), error, stays_float, describe_channel(worst)));
  nb::object boxes = nb::none();
  if (result.boxes) {
    const auto& [kept, lost, added, marginal, overlap, score_change] = *result.boxes;
    boxes = nb::make_tuple(kept, lost, added, marginal, overlap, score_change);
  }
  return nb::make_tuple(result.model, result.error, layers, describe_channel(result.worst_channel),
                        boxes);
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
  std::optional<std::filesystem::path> file;
  std::optional<std::vector<int64_t>> resize;
  std::optional<double> crop_fraction;
  std::optional<std::string> interpolation;

  Preprocessing applied_to(Preprocessing how) const {
    if (file) how = read_preprocessing(*file);
    if (resize && crop_fraction)
      fail(ErrorCode::InvalidInput, "give resize or crop_fraction, and not both");
    if (resize) set_resize(how, *resize);
    if (crop_fraction) set_crop_fraction(how, *crop_fraction);
    if (interpolation) {
      how.interpolation =
          choose<Interpolation>("interpolation", kInterpolationNames, *interpolation);
    }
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

nb::tuple describe_notes(const Model& model) {
  const FileNotes& notes = ModelAccess::graph(model).notes;
  const auto to_dict = [](const std::map<std::string, std::string>& texts) {
    nb::dict all;
    for (const auto& [key, text] : texts) all[to_text(key)] = to_text(text);
    return all;
  };
  return nb::make_tuple(to_dict(notes.fields), to_dict(notes.entries), notes.version,
                        describe(notes.replaceable));
}

using Customs = std::vector<CustomOperator>;
using Sizes = std::map<std::string, int64_t>;

/// Fixes the open dimensions that have these names or denotations.
Model with_dimensions(const Model& model, const Sizes& by_name, const Sizes& by_denotation) {
  Graph graph = ModelAccess::graph(model);
  const auto fix = [](Dimension& dimension, const Sizes& sizes, const std::string& key) {
    if (const auto found = sizes.find(key); found != sizes.end() && !dimension.size)
      dimension = {found->second};
  };
  for (TensorInfo& input : graph.inputs) {
    if (!input.shape) continue;
    for (Dimension& dimension : *input.shape) fix(dimension, by_name, dimension.name);
    for (const auto& [name, axis, denotation] : graph.notes.denotations) {
      if (name == input.name) fix(input.shape->at(axis), by_denotation, denotation);
    }
  }
  return ModelAccess::make(std::move(graph));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static(
          "load",
          [](const std::filesystem::path& path, const std::vector<std::filesystem::path>& folders,
             const std::string& signature, const Customs& operators, bool keeps_unknown) {
            return import_model(path, {folders, signature, operators, keeps_unknown});
          },
          WithoutLock())
      .def_static("from_bytes",
                  [](const nb::bytes& contents, const Customs& operators, bool keeps_unknown) {
                    const std::span bytes(static_cast<const std::byte*>(contents.data()),
                                          contents.size());
                    const Unlocked released;
                    return import_bytes(
                        bytes, {.operators = operators, .keeps_unknown_nodes = keeps_unknown});
                  })
      .def_static(
          "from_json",
          [](const std::string& text, const std::vector<std::filesystem::path>& folders,
             const Customs& operators) { return import_json(text, {folders, "", operators}); },
          WithoutLock())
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
      .def("notes", &describe_notes)
      .def("with_dimensions", &with_dimensions)
      .def("with_shapes", &Model::with_shapes)
      .def("with_inputs", &Model::with_inputs)
      .def("with_outputs", &Model::with_outputs)
      .def("with_operators", &Model::with_operators, WithoutLock())
      .def("custom_operators", &Model::custom_operators)
      .def("tensor_names", &Model::tensor_names)
      .def("with_labels", &Model::with_labels)
      .def("with_labels_from",
           [](const Model& model, const std::filesystem::path& file) {
             return model.with_labels(read_labels(file, count_detector_classes(model)));
           })
      .def("frame_planes",
           [](const Model& model) {
             nb::list planes;
             for (const FrameInput& frame : find_frame_inputs(ModelAccess::graph(model))) {
               for (const std::string& plane : frame.planes) {
                 if (frame.converter) planes.append(to_text(plane));
               }
             }
             return planes;
           })
      .def("is_detector", &is_detector)
      .def("with_frigate_decoding",
           [](const Model& model, const std::string& type, int64_t capacity, bool takes_levels) {
             const auto chosen = choose<FrigateType>("model_type", kFrigateTypeNames, type);
             return unlocked(
                 [&] { return with_frigate_decoding(model, chosen, capacity, takes_levels); });
           })
      .def("with_classes", &with_chosen_classes)
      .def("detector_family",
           [](const Model& model) -> std::optional<std::string> {
             const std::optional<DetectorFamily> family = recognise_family(model);
             if (!family) return std::nullopt;
             return name_in(kFamilyNames, *family);
           })
      .def(
          "with_tiles",
          [](const Model& model, std::optional<int64_t> side, float overlap,
             std::optional<int64_t> max_boxes) {
            return with_tiles(model, {side, overlap, max_boxes});
          },
          nb::arg().none(), nb::arg(), nb::arg().none())
      .def("with_second_preprocessing",
           [](const Model& model, const PreprocessingEdits& edits) {
             return with_second_preprocessing(model, edits.applied_to({}));
           })
      .def("with_second_model",
           [](const Model& model, const Model& second, float margin) {
             return with_second_model(model, second, {margin});
           })
      .def("second_labels",
           [](const Model& model) {
             nb::list labels;
             for (const std::string& label : second_labels(model)) labels.append(to_text(label));
             return labels;
           })
      .def("quantise", &quantise_on)
      .def("with_source",
           [](const Model& model, const FrameSource& source) { return with_source(model, source); })
      .def("with_preprocessing",
           [](const Model& model, const PreprocessingEdits& edits) {
             return with_preprocessing(model, edits.applied_to({}));
           })
      .def(
          "with_detection",
          [](const Model& model, const std::string& family, std::optional<float> score,
             std::optional<float> iou, std::optional<int64_t> max_boxes, bool across_classes,
             bool full_masks, const PreprocessingEdits& edits, const std::string& head,
             const Shape& points) {
            const auto chosen = family == "auto"
                                    ? certain_family(model)
                                    : choose<DetectorFamily>("family", kFamilyNames, family);
            return with_detection(
                model, {chosen, score, iou, max_boxes, across_classes, full_masks,
                        edits.applied_to(usual_preprocessing(model, chosen)), head, points});
          },
          nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
          nb::arg(), nb::arg(), nb::arg());
  nb::class_<PreprocessingEdits>(module, "Preprocessing")
      .def(nb::init<std::vector<float>, std::vector<float>, std::optional<std::string>,
                    std::vector<std::string>, FrameSource, std::optional<std::string>,
                    std::optional<float>, std::optional<bool>, bool>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none(), nb::arg().none(), nb::arg())
      .def_rw("file", &PreprocessingEdits::file, nb::arg().none())
      .def_rw("resize", &PreprocessingEdits::resize, nb::arg().none())
      .def_rw("crop_fraction", &PreprocessingEdits::crop_fraction, nb::arg().none())
      .def_rw("interpolation", &PreprocessingEdits::interpolation, nb::arg().none());
  nb::class_<FrameSource>(module, "FrameSource").def(nb::new_(&to_source));
}

}  // namespace ocellus::python
