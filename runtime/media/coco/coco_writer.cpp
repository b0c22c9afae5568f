#include <ocellus/media/coco.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <regex>
#include <utility>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/replacement.h"
#include "runtime/media/coco/categories.h"
#include "runtime/media/coco/run_lengths.h"

namespace ocellus::media {
namespace {

/// The annotations are easily given in place of the results.
void check_is_results_file(const std::filesystem::path& path) {
  std::error_code ignored;
  char first = '[';
  if (is_regular_file(path, ignored)) std::ifstream(path) >> first;
  if (first != '[' || is_directory(path, ignored))
    fail(ErrorCode::InvalidInput,
         "{}: the COCO results would replace this, which is no such file: give them another name",
         path.string());
}

/// The number in "000000000139" or "COCO_val2014_000000000139".
std::optional<std::string> number_of_picture(const std::string& stem) {
  static const std::regex numbered(R"((?:COCO_[a-z-]+\d{4}_)?0*(\d+))");
  std::smatch parts;
  if (!std::regex_match(stem, parts, numbered)) return std::nullopt;
  return parts[1];
}

double finite_or_zero(double value) { return std::isfinite(value) ? value : 0; }

/// The keys after the ids.
std::string coco_fields(const Detected& found, const Frame& frame) {
  const auto& [x0, y0, x1, y1] = found.box;
  std::string text = fmt::format(R"("bbox":[{:.3f},{:.3f},{:.3f},{:.3f}],"score":{})", x0, y0,
                                 x1 - x0, y1 - y0, static_cast<float>(found.score));
  if (found.track) text += fmt::format(R"(,"track_id":{})", *found.track);
  const char* before = R"(,"keypoints":[)";
  for (const std::vector<double>& point : found.points) {
    text += fmt::format("{}{:.3f},{:.3f},{:.4g}", std::exchange(before, ","),
                        finite_or_zero(point.at(0)), finite_or_zero(point.at(1)),
                        point.size() > 2 ? finite_or_zero(point[2]) : 1);
  }
  if (!found.points.empty()) text += ']';
  if (found.mask) {
    const FrameSize size = frame.size();
    text += fmt::format(R"(,"segmentation":{{"size":[{},{}],"counts":{}}})", size.height,
                        size.width, coco_string(coco_run_lengths(*found.mask, size)));
  }
  return text;
}

}  // namespace

struct CocoWriter::State {
  std::filesystem::path path;
  std::optional<CocoAnnotations> annotations;
  std::optional<std::vector<std::string>> categories;
  std::optional<Replacement> replacement;
  std::ofstream file;
  const char* separator = "";
  std::map<std::string, std::string> pictures;  ///< Those added, by their ids.
  std::int64_t last_frame = -1;
  std::int64_t unlisted = 0;
  bool has_warned = false;

  void warn_once(const std::string& message) {
    if (!std::exchange(has_warned, true)) log_warning(message);
  }

  std::string id_of_frame(const Frame& frame) {
    if (annotations)
      fail(ErrorCode::InvalidInput,
           "the annotations name each image by its file, and frame {} has none: give pictures by "
           "their files, or leave out the annotations to take the frames' numbers as ids",
           frame.number);
    if (frame.number <= last_frame)
      fail(ErrorCode::InvalidInput,
           "the image_id {} comes after {}: give the frames of one video, or name each picture's "
           "file",
           frame.number, last_frame);
    last_frame = frame.number;
    return std::to_string(frame.number);
  }

  std::string id_by_name(const std::filesystem::path& picture) {
    const std::string stem = picture.stem().string();
    if (const auto number = number_of_picture(stem)) return *number;
    warn_once(
        fmt::format("the name of {} is no number, so its image_id is \"{}\": give the annotations "
                    "file to take its ids",
                    picture.string(), stem));
    return coco_string(stem);
  }

  /// Empty if they do not list it.
  std::string id_in_annotations(const std::filesystem::path& picture, const Frame& frame) {
    const CocoImage* image = annotations->find(picture);
    if (!image) {
      if (unlisted++ == 0)
        log_warning(fmt::format("{} is left out, as is any other that the annotations do not list",
                                picture.string()));
      return "";
    }
    const FrameSize listed = image->size;
    if (listed.width > 0 && listed.height > 0 && !frame.planes.empty() && listed != frame.size())
      warn_once(fmt::format(
          "{} is {} x {} when upright, but {} x {} in the annotations, so its boxes will not fit "
          "them",
          picture.string(), frame.size().width, frame.size().height, listed.width, listed.height));
    return image->id;
  }

  std::string id_of_picture(const std::filesystem::path& picture, const Frame& frame) {
    std::string id = annotations ? id_in_annotations(picture, frame) : id_by_name(picture);
    if (id.empty()) return id;
    if (const auto [other, is_new] = pictures.emplace(id, picture.string()); !is_new)
      fail(ErrorCode::InvalidInput, "{} and {} would both have the image_id {}", other->second,
           picture.string(), id);
    return id;
  }

  std::string category_of(const Detected& found) const {
    if (!categories) return std::to_string(found.index);
    return found.index >= 0 && found.index < std::ssize(*categories) ? (*categories)[found.index]
                                                                     : "";
  }

  void check_written() const {
    if (!file)
      fail(ErrorCode::Io, "{}: cannot write it: {}", path.string(),
           std::generic_category().message(errno));
  }
};

CocoWriter::CocoWriter(const std::filesystem::path& path, const Model& detector,
                       const std::filesystem::path& annotations)
    : state_(std::make_unique<State>()) {
  if (!is_detector(detector)) fail(ErrorCode::InvalidInput, "COCO results need a detector");
  check_is_results_file(path);
  State& state = *state_;
  state.path = path;
  if (!annotations.empty()) state.annotations = read_coco_annotations(annotations);
  state.categories = coco_category_ids(detector, state.annotations);
  state.replacement.emplace(path);
  state.file.open(state.replacement->temporary(), std::ios::binary);
  state.file << '[';
  state.check_written();
}
CocoWriter::CocoWriter(CocoWriter&&) noexcept = default;
CocoWriter& CocoWriter::operator=(CocoWriter&&) noexcept = default;
CocoWriter::~CocoWriter() = default;

void CocoWriter::add(const Result& result, const std::filesystem::path& picture) {
  State& state = *state_;
  if (!state.replacement) fail(ErrorCode::InvalidInput, "{}: it is finished", state.path.string());
  if (!result.error.empty()) return;
  if (!result.detections) fail(ErrorCode::InvalidInput, "the result is not a detector's");
  const std::filesystem::path file =
      picture.empty() ? std::filesystem::path(result.frame.file) : picture;
  const std::string image =
      file.empty() ? state.id_of_frame(result.frame) : state.id_of_picture(file, result.frame);
  if (image.empty()) return;
  for (const Detected& found : *result.detections) {
    const std::string category = state.category_of(found);
    const auto& [x0, y0, x1, y1] = found.box;
    if (category.empty() || !std::isfinite(x0 + y0 + x1 + y1 + found.score)) continue;
    state.file << fmt::format("{}\n{{\"image_id\":{},\"category_id\":{},{}}}",
                              std::exchange(state.separator, ","), image, category,
                              coco_fields(found, result.frame));
  }
  state.check_written();
}

void CocoWriter::finish() {
  State& state = *state_;
  if (!state.replacement) return;
  if (state.unlisted > 0 && state.pictures.empty())
    fail(ErrorCode::InvalidInput, "the annotations list none of the {} picture(s)", state.unlisted);
  if (state.annotations && state.pictures.size() < state.annotations->images.size())
    log_warning(fmt::format(
        "only {} of the annotations' {} images have been run, and the others will count as missed",
        state.pictures.size(), state.annotations->images.size()));
  state.file << "\n]\n";
  state.file.close();
  state.check_written();
  state.replacement->commit();
  state.replacement.reset();
}

}  // namespace ocellus::media
