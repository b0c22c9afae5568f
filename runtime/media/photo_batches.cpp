#include "runtime/media/photo_batches.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "graph/base/call_limits.h"
#include "graph/base/system/machine.h"
#include "graph/base/thread_pool.h"
#include "runtime/compile_share.h"
#include "runtime/media/pictures/jpeg.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/pictures/planes.h"
#include "runtime/media/pictures/rgb.h"
#include "runtime/media/results.h"
#include "runtime/media/sources/reading.h"
#include "runtime/media/sources/stills.h"

namespace ocellus::media {
namespace {

/// A larger run reads the weights less often, but its tensors leave the cache. On two cores
/// ResNet-18 gains nothing past this many pictures of 224x224.
constexpr int64_t kMostPicturesInRun = 16;
constexpr int64_t kMostLevelsInRun = kMostPicturesInRun * 224 * 224 * 3;
/// Each holds a decoded photo.
constexpr int64_t kMostPhotoThreads = 32;

int64_t photo_threads() { return std::min(usable_cores(), kMostPhotoThreads); }

Resampling resampling_of(const FittedNetwork& network) {
  const Node& node = network.resizing;
  const Shape size = node.integers("size");
  return {{size.at(1), size.at(0)},          node.text("method", "bilinear") == "bicubic",
          node.integer("antialias", 0) != 0, node.integer("whole_levels", 0) != 0,
          node.real("extrapolation", 0.0F),  network.order};
}

/// The largest files first, so that no thread starts on one while the others finish.
std::vector<size_t> decoding_order(std::span<const Frame> frames) {
  std::vector<std::pair<std::uintmax_t, size_t>> sizes;
  for (const Frame& frame : frames) {
    std::error_code ignored;
    sizes.emplace_back(std::filesystem::file_size(frame.file, ignored), sizes.size());
  }
  std::ranges::sort(sizes, std::greater());
  std::vector<size_t> order;
  order.reserve(sizes.size());
  for (const auto& [bytes, place] : sizes) order.push_back(place);
  return order;
}

}  // namespace

PhotoBatches::PhotoBatches(Model whole, FittedNetwork network, const PredictorOptions& options)
    : whole_(std::move(whole)),
      network_(std::move(network)),
      others_(options.others),
      how_(resampling_of(network_)),
      most_in_run_(
          std::clamp<int64_t>(kMostLevelsInRun / levels_in_picture(), 1, kMostPicturesInRun)),
      session_(network_.model, options.session) {}

size_t PhotoBatches::window() const {
  return most_in_run_ * std::max<int64_t>(ceil_div(2 * photo_threads(), most_in_run_), 2);
}

bool PhotoBatches::needs_no_pictures() const {
  const auto is_no_picture = [](const TensorInfo& output) {
    const std::vector<Dimension>& shape = output.shape.value();
    return shape.size() <= 3 ||
           std::ranges::count(shape, 1, &Dimension::size) + 2 >= std::ssize(shape);
  };
  return !can_draw(whole_) && std::ranges::all_of(network_.model.outputs(), is_no_picture);
}

void PhotoBatches::fit_frame(const Frame& frame, float* levels) const {
  const Resampler resampler(how_, frame.size(), view_of_frame(network_.fit_box, frame.size()));
  const Strides& strides = frame.planes[0].strides();
  if (frame.source.format == PixelFormat::Rgb &&
      (strides.empty() || (strides[2] == 3 && strides[3] == 1)))
    return resampler.run(frame.planes[0], levels);
  resampler.run(rgb_pixels(frame).tensor, levels);
}

void PhotoBatches::fit_file(const std::string& file, std::vector<std::uint8_t>& memory,
                            float* levels) const {
  const MappedFile contents = map_file(file);
  std::optional<Resampler> resampler;
  const auto margins = [&](FrameSize size) {
    return resampler.emplace(how_, size, view_of_frame(network_.fit_box, size)).margins();
  };
  if (const std::optional<Frame> centre = decode_jpeg_centre(contents.bytes, margins, memory))
    return resampler.value().run(centre->planes[0], levels);
  const Tensor picture = decode_still(contents, file);
  fit_frame({.planes = {picture}}, levels);
}

void PhotoBatches::fit(std::span<const Frame> frames, FittedPictures& fitted) const {
  std::ranges::for_each(frames, check_planes);
  fitted.frames.assign(frames.begin(), frames.end());
  fitted.levels.resize(frames.size() * levels_in_picture());
  parallel_for(frames.size(), photo_threads(),
               [&](size_t i) { fit_frame(frames[i], &fitted.levels[i * levels_in_picture()]); });
}

void PhotoBatches::read(std::span<const Frame> frames, DecodingMemory& memory,
                        FittedPictures& fitted) const {
  fitted.frames.assign(frames.begin(), frames.end());
  fitted.levels.resize(frames.size() * levels_in_picture());
  const auto place_of = [&](size_t i) { return fitted.levels.data() + i * levels_in_picture(); };
  const std::vector<size_t> order = decoding_order(frames);
  std::atomic<size_t> next = 0;
  memory.resize(photo_threads());
  parallel_for(memory.size(), photo_threads(), [&](size_t thread) {
    for (size_t turn = next++; turn < order.size(); turn = next++) {
      Frame& frame = fitted.frames[order[turn]];
      try {
        CallLimits::check_not_stopped();
        in_source(frame.file, [&] { fit_file(frame.file, memory[thread], place_of(order[turn])); });
      } catch (const Error& error) {
        frame.error = error.what();
      } catch (...) {
        next = order.size();
        throw;
      }
    }
  });
  for (size_t i = 0, kept = 0; i < frames.size(); ++i) {
    if (!fitted.frames[i].error.empty()) continue;
    if (kept++ < i) std::copy(place_of(i), place_of(i + 1), place_of(kept - 1));
  }
}

std::vector<Input> PhotoBatches::inputs_of(const FittedPictures& fitted, int64_t first,
                                           int64_t rows) const {
  std::vector<Input> inputs = {
      {network_.input, TensorView(&fitted.levels[first * levels_in_picture()],
                                  {rows, how_.size.height, how_.size.width, 3})}};
  for (const auto& [name, tensor] : others_) inputs.push_back({name, tensor});
  return inputs;
}

std::vector<Result> PhotoBatches::run(const FittedPictures& fitted) {
  host_seconds_for_picture_ = 0;
  std::vector<Result> results;
  std::vector<size_t> places;
  for (const Frame& frame : fitted.frames) {
    if (frame.error.empty()) places.push_back(results.size());
    results.push_back({.error = frame.error});
  }
  const int64_t count = std::ssize(places);
  const int64_t runs = ceil_div(count, most_in_run_);
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t first = count * run / runs;
    const int64_t rows = count * (run + 1) / runs - first;
    last_rows_ = rows;
    host_seconds_for_picture_ = 0;
    const auto start = std::chrono::steady_clock::now();
    const Outputs outputs = session_.run(inputs_of(fitted, first, rows));
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (outputs.tier() == Tier::Host)
      host_seconds_for_picture_ = time.count() / static_cast<double>(rows);
    runs_beside_host_ = outputs.tier() == Tier::Device && session_.device().kind == DeviceKind::Gpu;
    std::vector<Result> own =
        share_results(whole_, {outputs.begin(), outputs.end()}, outputs.tier(), rows);
    for (int64_t row = 0; row < rows; ++row) results[places[first + row]] = std::move(own[row]);
  }
  for (size_t i = 0; i < results.size(); ++i) results[i].frame = fitted.frames[i];
  return results;
}

void PhotoBatches::expect(size_t pictures, const FittedPictures& last_run) {
  const double core_seconds =
      host_seconds_for_picture_ * static_cast<double>(pictures * usable_cores());
  if (core_seconds > kQuietSeconds && session_.device().kind == DeviceKind::Cpu)
    session_.plan(inputs_of(last_run, 0, last_rows_));
}

}  // namespace ocellus::media
