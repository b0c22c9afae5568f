#include "runtime/media/runner.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/pages.h"
#include "graph/base/thread_pool.h"
#include "runtime/media/photo_batches.h"
#include "runtime/media/pictures/planes.h"
#include "runtime/media/results.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

std::string in_words(const FrameSource& source) {
  std::string format = name_in(kPixelFormatNames, source.format);
  if (source.format < PixelFormat::Nv12)
    return source.is_limited_grey ? format + " (limited)" : format;
  return fmt::format("{} ({}, {})", format, name_in(kMatrixNames, source.matrix),
                     name_in(kRangeNames, source.range));
}

/// One plane of all the frames.
TensorView stacked(const std::vector<Frame>& frames, size_t plane) {
  if (frames.size() == 1) return frames[0].planes[plane];
  Shape shape = frames[0].planes[plane].shape();
  const int64_t bytes = element_count(shape);
  shape[0] = std::ssize(frames);
  const NewTensor all = allocate(DataType::U8, shape);
  prefer_large_pages(all.data, all.tensor.size());
  parallel_for(frames.size(), threads_for_bytes(bytes * shape[0]),
               [&](size_t i) { copy_densely(frames[i].planes[plane], all.data + i * bytes); });
  return all.tensor;
}

TiledOutputs tensors_of(const Outputs& outputs) {
  return {{outputs.begin(), outputs.end()}, outputs.tier()};
}

}  // namespace

FrameInput choose_frame_input(const Model& model, const PredictorOptions& options) {
  std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  std::erase_if(frames, [&](const FrameInput& frame) {
    if (options.input.empty()) return options.others.contains(frame.planes[0]);
    return frame.name != options.input && frame.planes[0] != options.input;
  });
  if (frames.size() == 1) return frames[0];
  if (!frames.empty())
    fail(ErrorCode::InvalidInput, "{} inputs take frames: name one of them", frames.size());
  fail(ErrorCode::InvalidInput,
       "{} takes frames: a network first needs with_detection or with_preprocessing",
       options.input.empty() ? "no input" : fmt::format("no input called '{}'", options.input));
}

Runner::Runner(Model model, PredictorOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      input_(choose_frame_input(model_, options_)),
      reader_(std::make_shared<OutputReader>(model_, input_.name, options_.tile.has_value())) {}

Runner::Variant& Runner::variant_for(const FrameSource& source) {
  const auto found = std::ranges::find(variants_, source, &Variant::source);
  if (found != variants_.end()) return *found;
  if (source != input_.source && input_.source != FrameSource()) {
    log_info(fmt::format("the model is made for {} frames, and the stream has {}",
                         in_words(input_.source), in_words(source)));
  }
  const Model model = with_source(model_, input_, source);
  const FrameInput input = choose_frame_input(model, {.input = input_.name});
  if (options_.tile) {
    return variants_.emplace_back(Variant{source, model, input.planes,
                                          TiledSession(model, *options_.tile, options_.session)});
  }
  return variants_.emplace_back(
      Variant{source, model, input.planes, Session(model, options_.session)});
}

std::future<std::vector<Result>> Runner::start(std::vector<Frame> frames, bool overlaps) {
  std::ranges::for_each(frames, check_planes);
  Variant& own = variant_for(frames[0].source);
  std::vector<Input> inputs;
  for (const std::string& name : own.planes)
    inputs.push_back({name, stacked(frames, inputs.size())});
  for (const auto& [name, tensor] : options_.others) inputs.push_back({name, tensor});

  std::optional<PendingOutputs> pending;
  TiledOutputs done;
  if (auto* tiled = std::get_if<TiledSession>(&own.session)) {
    done = tiled->run(inputs);
  } else if (overlaps) {
    pending = std::get<Session>(own.session).submit(inputs);
  } else {
    done = tensors_of(std::get<Session>(own.session).run(inputs));
  }
  // The frames come first, so that they outlive a run that is dropped while it reads them.
  struct Run {
    std::vector<Frame> frames;
    std::optional<PendingOutputs> pending;
    TiledOutputs done;
  };
  const auto collect = [model = own.model, reader = reader_](Run run) {
    if (run.pending) run.done = tensors_of(run.pending->get());
    std::vector<Result> results =
        share_results(model, run.done.tensors, run.done.tier, std::ssize(run.frames));
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].frame = std::move(run.frames[i]);
      reader->add_to(results[i]);
    }
    return results;
  };
  return std::async(std::launch::deferred, collect,
                    Run{std::move(frames), std::move(pending), std::move(done)});
}

PhotoBatches* Runner::photo_batches() {
  if (!photo_batches_) {
    std::optional<FittedNetwork> network;
    if (!options_.tile) network = split_at_fitting(model_, input_);
    photo_batches_ =
        network ? std::make_shared<PhotoBatches>(model_, *std::move(network), options_) : nullptr;
  }
  return photo_batches_->get();
}

std::vector<Result> Runner::run_batch(const std::vector<Frame>& frames) {
  std::ranges::for_each(frames, check_planes);
  std::vector<Result> results(frames.size());
  if (PhotoBatches* batches = photo_batches()) {
    FittedPictures fitted;
    for (size_t done = 0; done < frames.size();) {
      const std::span rest = std::span(frames).subspan(done);
      batches->fit(rest.first(std::min(rest.size(), batches->window())), fitted);
      for (Result& result : batches->run(fitted)) {
        results[done++] = std::move(result);
      }
    }
    return results;
  }
  constexpr size_t kMostAlike = 16;
  for (size_t first = 0; first < frames.size(); ++first) {
    if (!results[first].frame.planes.empty()) continue;
    std::vector<size_t> places;
    std::vector<Frame> alike;
    for (size_t i = first; i < frames.size() && alike.size() < (takes_batches() ? kMostAlike : 1);
         ++i) {
      if (frames[i].source != frames[first].source || frames[i].size() != frames[first].size())
        continue;
      places.push_back(i);
      alike.push_back(frames[i]);
    }
    if (first > 0) reset_state();
    std::vector<Result> own = start(std::move(alike), /*overlaps=*/false).get();
    for (size_t i = 0; i < places.size(); ++i) results[places[i]] = std::move(own[i]);
  }
  return results;
}

void Runner::reset_state() {
  for (Variant& own : variants_) {
    if (auto* session = std::get_if<Session>(&own.session)) session->reset_state();
  }
}

Session* Runner::session_on_device(const FrameSource& source) {
  auto* session = std::get_if<Session>(&variant_for(source).session);
  return session != nullptr && session->counters().device_runs > 0 ? session : nullptr;
}

std::shared_ptr<Runner> RunnerPool::lend() {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Runner> runner = std::move(idle_);
  lock.unlock();
  if (!runner) runner = std::make_unique<Runner>(model_, options_);
  runner->reset_state();
  return {runner.release(), [home = weak_from_this()](Runner* back) {
            std::unique_ptr<Runner> own(back);
            if (const std::shared_ptr<RunnerPool> pool = home.lock()) {
              const std::lock_guard returning(pool->mutex_);
              std::swap(pool->idle_, own);
            }
          }};
}

}  // namespace ocellus::media
