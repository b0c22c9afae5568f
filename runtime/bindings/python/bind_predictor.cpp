// Predictors, their streams and results, and the tracker.
#include <nanobind/stl/array.h>

#include "runtime/bindings/python/media.h"
#include "runtime/media/output_pictures.h"
#include "runtime/media/tiles/tiled_model.h"

namespace ocellus::python {
namespace {

using Place = std::pair<double, double>;

media::Predictor make_predictor(const Model& model, const SessionOptions& session,
                                const std::string& input, const Arrays& others,
                                std::optional<int64_t> tile) {
  media::PredictorOptions options{.session = session, .input = input, .tile = tile};
  for (const auto& [name, view] : to_inputs(others))
    options.others.emplace(name, Tensor(std::get<TensorView>(view)));
  return media::Predictor(model, options);
}

media::StreamOptions make_stream_options(bool track, double lost_seconds,
                                         const std::vector<std::array<double, 4>>& lines,
                                         const std::vector<std::vector<Place>>& zones,
                                         const std::vector<std::filesystem::path>& videos,
                                         const std::filesystem::path& font) {
  media::StreamOptions options{
      .track = track, .lost_seconds = lost_seconds, .videos = videos, .drawing = {font}};
  for (const auto& [x0, y0, x1, y1] : lines) options.lines.push_back({{x0, y0}, {x1, y1}});
  for (const std::vector<Place>& zone : zones) {
    media::Polygon& polygon = options.zones.emplace_back();
    for (const auto& [x, y] : zone) polygon.push_back({x, y});
  }
  return options;
}

/// Each detection's name, its track or 0, and the second model's class or None.
nb::object describe_detections(const media::Result& result) {
  if (!result.detections) return nb::none();
  nb::list list;
  for (const media::Detected& found : *result.detections) {
    nb::object second = nb::none();
    if (found.second)
      second =
          nb::make_tuple(found.second->index, to_text(found.second->name()), found.second->score);
    list.append(nb::make_tuple(to_text(found.name()), found.track.value_or(0), second));
  }
  return list;
}

/// Boxes, scores and key points, for detections that are in no output. Each is one flat list.
nb::tuple describe_poses(const media::Result& result) {
  std::array<std::vector<double>, 3> lists;
  for (const media::Detected& found : result.detections.value()) {
    lists[0].insert(lists[0].end(), found.box.begin(), found.box.end());
    lists[1].push_back(found.score);
    for (const std::vector<double>& point : found.points)
      lists[2].insert(lists[2].end(), point.begin(), point.end());
  }
  return nb::make_tuple(lists[0], lists[1], lists[2]);
}

nb::object describe_areas(const media::Result& result) {
  if (!result.class_map) return nb::none();
  nb::list list;
  for (const media::ClassArea& area : result.class_map->areas)
    list.append(nb::make_tuple(area.index, to_text(area.name()), area.pixels, area.share));
  return list;
}

nb::list describe_zones(const media::Result& result) {
  nb::list list;
  for (const media::ZoneCount& zone : result.zones) {
    nb::dict inside;
    for (const auto& [track, seconds] : zone.inside) inside[nb::cast(track)] = seconds;
    list.append(nb::make_tuple(inside, zone.visitors));
  }
  return list;
}

void bind_result(nb::module_& module) {
  nb::class_<media::Result>(module, "Result")
      .def_prop_ro(
          "frame", [](const media::Result& result) { return result.frame; }, nb::rv_policy::move)
      .def_ro("stream", &media::Result::stream)
      .def_prop_ro("error", [](const media::Result& result) { return to_text(result.error); })
      .def_prop_ro("is_from_host",
                   [](const media::Result& result) { return result.tier == Tier::Host; })
      .def("outputs",
           [](const media::Result& result) {
             nb::dict outputs;
             for (size_t i = 0; i < result.outputs.size(); ++i)
               outputs[to_text(result.infos[i].name)] = describe_tensor(result.outputs[i]);
             return outputs;
           })
      .def("top",
           [](const media::Result& result, const Model& model, size_t count) {
             nb::list list;
             for (const media::Category& each : media::top_classes(result, model.labels(), count))
               list.append(nb::make_tuple(each.index, to_text(each.name()), each.score));
             return list;
           })
      .def("detections", &describe_detections)
      .def("poses", &describe_poses)
      .def("areas", &describe_areas)
      .def("class_map",
           [](const media::Result& result) {
             return describe_tensor(
                 unlocked([&] { return media::to_frame_size(result.class_map.value()); }));
           })
      .def(
          "save_class_map",
          [](const media::Result& result, const std::filesystem::path& path) {
            media::write_class_map(path, result.class_map.value());
          },
          WithoutLock())
      .def("lines",
           [](const media::Result& result) {
             nb::list list;
             for (const media::LineCount& line : result.lines)
               list.append(nb::make_tuple(line.in, line.out));
             return list;
           })
      .def("zones", &describe_zones);
  nb::class_<media::Presenter>(module, "Presenter")
      .def("__init__",
           [](media::Presenter* self, const Model& model, const std::filesystem::path& font) {
             new (self) media::Presenter(model, {font});
           })
      .def("show", &media::Presenter::show, WithoutLock());
}

/// Each row is a box, its score and its class.
std::vector<int64_t> update_tracker(media::Tracker& tracker,
                                    const nb::ndarray<const double, nb::shape<-1, 6>>& rows,
                                    double time) {
  std::vector<media::Detected> detections(rows.shape(0));
  for (size_t i = 0; i < detections.size(); ++i) {
    detections[i].box = {rows(i, 0), rows(i, 1), rows(i, 2), rows(i, 3)};
    detections[i].score = rows(i, 4);
    detections[i].index = std::llround(rows(i, 5));
  }
  tracker.update(detections, time);
  std::vector<int64_t> tracks;
  for (const media::Detected& found : detections) tracks.push_back(found.track.value_or(0));
  return tracks;
}

}  // namespace

void bind_predictor(nb::module_& module) {
  using HeldStream = Held<media::Stream>;
  using HeldManual = Held<media::ManualStream>;
  bind_result(module);
  module.attr("lost_seconds") = media::TrackerOptions().lost_seconds;
  module.def("with_class_map", &media::with_class_map);
  module.def("shrinking_warning", [](const Model& model, int64_t width, int64_t height) {
    return media::shrinking_warning(model, {width, height});
  });
  nb::class_<media::StreamOptions>(module, "StreamOptions")
      .def(nb::new_(&make_stream_options))
      .def_rw("keeps_pictures", &media::StreamOptions::keeps_pictures);
  nb::class_<HeldStream>(module, "Stream")
      .def("next", [](HeldStream& stream) { return interruptible([&] { return stream->next(); }); })
      .def("finish", [](HeldStream& stream) { stream->finish(); }, WithoutLock());
  nb::class_<HeldManual>(module, "ManualStream")
      .def("push",
           [](HeldManual& feed, const media::Frame& frame) {
             return interruptible([&] { return feed->push(frame); });
           })
      .def("finish", [](HeldManual& feed) { feed->finish(); }, WithoutLock());
  nb::class_<media::Predictor>(module, "Predictor")
      .def(nb::new_(&make_predictor), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("run",
           [](const media::Predictor& predictor, const media::Frame& frame) {
             return interruptible([&] { return predictor(frame); });
           })
      .def("batch",
           [](const media::Predictor& predictor, const std::vector<media::Frame>& frames) {
             return interruptible([&] { return predictor.batch(frames); });
           })
      .def("stream",
           [](const media::Predictor& predictor, const std::vector<HeldSource*>& given,
              const media::StreamOptions& options) {
             std::vector<media::Source> sources;
             for (HeldSource* source : given) sources.push_back(std::move(**source));
             return HeldStream(
                 interruptible([&] { return predictor.stream(std::move(sources), options); }));
           })
      .def("manual_stream",
           [](const media::Predictor& predictor, const media::StreamOptions& options) {
             return HeldManual(unlocked([&] { return predictor.manual_stream(options); }));
           });
  nb::class_<media::Tracker>(module, "Tracker")
      .def("__init__",
           [](media::Tracker* self, double high_score, double low_score, double lost_seconds) {
             new (self) media::Tracker({high_score, low_score, lost_seconds});
           })
      .def("update", &update_tracker);
  nb::class_<media::CocoWriter>(module, "CocoWriter")
      .def(nb::init<const std::filesystem::path&, const Model&, const std::filesystem::path&>())
      .def("add", &media::CocoWriter::add)
      .def("finish", &media::CocoWriter::finish);
}

}  // namespace ocellus::python
