// Frames, and where they come from and go to.
#include "graph/base/tensors.h"
#include "runtime/bindings/python/media.h"
#include "runtime/import/frames.h"

namespace ocellus::python {
namespace {

/// It does not keep the array alive.
media::Frame frame_of_array(const Arrays& array, const std::string& order) {
  return media::as_frame(std::get<TensorView>(to_inputs(array).at(0).tensor),
                         choose<ChannelOrder>("order", kOrderNames, order));
}

template <class Enum, size_t Count>
std::optional<Enum> choose_if_given(std::string_view what,
                                    const std::array<std::string_view, Count>& names,
                                    const std::optional<std::string>& name) {
  return name ? std::optional(choose<Enum>(what, names, *name)) : std::nullopt;
}

void bind_source_options(nb::module_& module) {
  using Options = media::SourceOptions;
  using Name = std::optional<std::string>;
  nb::class_<Options>(module, "SourceOptions")
      .def(nb::init<>())
      .def_rw("every", &Options::every)
      .def_rw("rate", &Options::rate, nb::arg().none())
      .def_rw("camera_format", &Options::camera_format)
      .def_rw("live", &Options::live, nb::arg().none())
      .def_rw("reconnect_seconds", &Options::reconnect_seconds)
      .def_rw("verify_tls", &Options::verify_tls)
      .def_rw("subfolders", &Options::subfolders)
      .def_rw("ca_file", &Options::ca_file)
      .def("set_size",
           [](Options& options, int64_t width, int64_t height) { options.size = {width, height}; })
      .def(
          "set_colours",
          [](Options& options, const Name& format, const Name& matrix, const Name& range) {
            options.format = choose_if_given<PixelFormat>("format", kPixelFormatNames, format);
            options.matrix = choose_if_given<YuvMatrix>("matrix", kMatrixNames, matrix);
            options.range = choose_if_given<YuvRange>("range", kRangeNames, range);
          },
          nb::arg().none(), nb::arg().none(), nb::arg().none());
}

}  // namespace

void bind_frames(nb::module_& module) {
  nb::class_<media::Frame>(module, "Frame")
      .def_static("read", &media::read_picture, WithoutLock())
      .def_static("of_array", &frame_of_array)
      .def("at",
           [](media::Frame frame, int64_t number, double time) {
             frame.number = number;
             frame.time = time;
             return frame;
           })
      .def_ro("number", &media::Frame::number)
      .def_prop_ro("has_planes", [](const media::Frame& frame) { return !frame.planes.empty(); })
      .def_ro("time", &media::Frame::time)
      .def_prop_ro(
          "file",
          [](const media::Frame& frame) { return nb::bytes(frame.file.data(), frame.file.size()); })
      .def_prop_ro("error", [](const media::Frame& frame) { return to_text(frame.error); })
      .def("size",
           [](const media::Frame& frame) {
             media::check_planes(frame);
             return std::pair(frame.size().width, frame.size().height);
           })
      .def("to_rgb",
           [](const media::Frame& frame) {
             return describe_tensor(unlocked([&] { return media::to_rgb(frame); }));
           })
      .def(
          "save",
          [](const media::Frame& frame, const std::filesystem::path& path) {
            media::write_picture(path, frame);
          },
          WithoutLock());

  bind_source_options(module);
  nb::class_<HeldSource>(module, "Source")
      .def("__init__",
           [](HeldSource* self, const std::filesystem::path& name,
              const media::SourceOptions& options) {
             new (self) HeldSource(unlocked([&] { return media::Source(name.string(), options); }));
           })
      .def("next", [](HeldSource& source) { return interruptible([&] { return source->next(); }); })
      .def(
          "close", [](HeldSource& source) { source->close(); }, WithoutLock())
      .def("name", [](HeldSource& source) { return to_text(source->name()); })
      .def("frame_count", [](HeldSource& source) { return source->frame_count(); });

  using HeldWriter = Held<media::VideoWriter>;
  nb::class_<HeldWriter>(module, "VideoWriter")
      .def(
          "__init__",
          [](HeldWriter* self, const std::filesystem::path& path, HeldSource* source) {
            new (self) HeldWriter(unlocked([&] {
              return source != nullptr ? media::VideoWriter(path, **source)
                                       : media::VideoWriter(path);
            }));
          },
          nb::arg(), nb::arg().none())
      .def(
          "write", [](HeldWriter& writer, const media::Frame& frame) { writer->write(frame); },
          WithoutLock())
      .def("finish", [](HeldWriter& writer) { writer->finish(); }, WithoutLock());
}

}  // namespace ocellus::python
