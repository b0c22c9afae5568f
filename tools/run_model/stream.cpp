#include "tools/run_model/stream.h"

#include <ocellus/media.h>

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/replacement.h"
#include "runtime/media/runner.h"
#include "runtime/media/sources/source_access.h"
#include "tools/common/common.h"
#include "tools/common/interruption.h"
#include "tools/run_model/class_table.h"
#include "tools/run_model/meter.h"
#include "tools/run_model/results.h"

namespace ocellus::cli {
namespace {

/// One -i that is a stream, and what has come of it.
struct Channel {
  std::optional<size_t> place;  ///< Among several.
  bool has_pictures = false;    ///< It is a folder.
  bool is_endless = false;      ///< It is a camera, an address or a pipe.
  std::filesystem::path folder;
  std::filesystem::path video;
  int64_t frames = 0;
  int64_t failures = 0;
};

media::Source open_source(const GivenInput& given, const Job& job, const RunArguments& arguments,
                          const OutputFolder& output) {
  media::SourceOptions options = arguments.source;
  options.excluded_folders = output.folders();
  options.format = arguments.model.source;
  options.matrix = arguments.model.matrix;
  options.range = arguments.model.range;
  options.usual = media::choose_frame_input(job.model, {.input = job.stream_input}).source;
  if (!job.photos.empty()) return media::SourceAccess::of_photos(job.photos, options);
  return media::Source(given.address.empty() ? given.path : given.address, options);
}

media::Predictor predictor_for(const Job& job, const RunArguments& arguments) {
  return media::Predictor(job.model, {.session = arguments.session,
                                      .input = job.stream_input,
                                      .others = job.tensors,
                                      .tile = job.tile});
}

void print_line(const Answer& answer, std::optional<size_t> place) {
  const std::string line = to_json(answer, place);
  if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size() || std::fflush(stdout) != 0)
    fail(ErrorCode::Io, "cannot write to standard output");
}

Channel describe_channel(const GivenInput& given, bool has_photos, std::optional<size_t> place,
                         const RunArguments& arguments, const OutputFolder& output) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(given.path, ignored);
  Channel channel{.place = place,
                  .has_pictures = has_photos || is_directory(status),
                  .is_endless = !is_directory(status) && !is_regular_file(status),
                  .folder = output.root(),
                  .video = output.file()};
  if (place && !channel.folder.empty()) channel.folder /= fmt::format("stream_{}", *place);
  if (place && !channel.video.empty()) {
    channel.video.replace_filename(fmt::format("{}_{}{}", output.file().stem().string(), *place,
                                               output.file().extension().string()));
  }
  if (arguments.draw && !channel.folder.empty() && !channel.has_pictures)
    channel.video = channel.folder / "drawn.mp4";
  return channel;
}

class StreamRun {
 public:
  StreamRun(const Job& job, const RunArguments& arguments, OutputFolder& output)
      : job_(job), arguments_(arguments), output_(output), writer_(job.model, arguments, output) {}

  void run() {
    if (!arguments_.coco.empty()) {
      require(is_alone(), "--coco takes one folder or video, since the ids of several would clash");
      coco_.emplace(output_.prepare(arguments_.coco), job_.model, arguments_.annotations);
      finish_when_interrupted();
    }
    if (!arguments_.table.empty()) {
      require(is_alone(), "--table takes one folder or video");
      // Its place is tried now, and not after the last picture.
      const Replacement trial(output_.prepare(arguments_.table));
      finish_when_interrupted();
    }
    std::vector<media::Source> sources = open_sources();
    const std::optional<int64_t> total = is_alone() ? sources[0].frame_count() : std::nullopt;
    media::Stream stream = start(std::move(sources));
    Meter meter(total);
    std::exception_ptr failure;
    try {
      for (media::Result& result : stream) take(std::move(result), meter);
    } catch (const Stopped&) {
      // After Ctrl-C a stream ends in order.
    } catch (const Error&) {
      failure = std::current_exception();
    }
    meter.finish();
    stream.finish();
    for (const Channel& channel : channels_) {
      if (channel.frames == 0 && !channel.folder.empty()) output_.withdraw(channel.video);
    }
    if (coco_ && channels_[0].frames > 0) coco_->finish();
    if (!arguments_.table.empty() && channels_[0].frames > 0) table_.write(arguments_.table);
    if (is_interrupted()) return report_interruption();
    if (failure && is_alone()) std::rethrow_exception(failure);
    if (failure) report_lone_failure(failure);
    output_.remove_earlier();
    check_failures();
  }

 private:
  bool is_alone() const { return job_.streams.size() == 1; }

  /// One of several that cannot be opened gets a line, unless none can.
  std::vector<media::Source> open_sources() {
    std::vector<media::Source> sources;
    std::vector<Answer> refusals;
    for (size_t place = 0; place < job_.streams.size(); ++place) {
      try {
        sources.push_back(open_source(job_.streams[place], job_, arguments_, output_));
        channels_.push_back(describe_channel(job_.streams[place], !job_.photos.empty(),
                                             is_alone() ? std::nullopt : std::optional(place),
                                             arguments_, output_));
      } catch (const Error& error) {
        refusals.push_back({{.stream = place, .error = error.what()}});
      }
    }
    if (sources.empty()) throw Error(ErrorCode::InvalidInput, refusals[0].error);
    // A link in a sub-folder may lead to an earlier result.
    for (media::Source& source : sources) {
      for (const media::Frame& photo : media::SourceAccess::unread_photos(source))
        in_context(photo.file, [&] { output_.check_input(photo.file); });
    }
    for (const Answer& refusal : refusals) print_line(refusal, refusal.stream);
    return sources;
  }

  media::Stream start(std::vector<media::Source> sources) {
    const media::Predictor predictor = predictor_for(job_, arguments_);
    media::StreamOptions options = arguments_.stream;
    options.keeps_pictures = arguments_.draw || !output_.file().empty();
    for (const Channel& channel : channels_) {
      options.videos.push_back(channel.video);
      if (channel.video.empty()) continue;
      output_.prepare(channel.video);
      finish_when_interrupted();
    }
    return predictor.stream(std::move(sources), options);
  }

  void take(media::Result result, Meter& meter) {
    Channel& channel = channels_[result.stream];
    if (!result.error.empty()) {
      ++channel.failures;
      if (!result.frame.file.empty()) meter.count_frame();
      return print_answer({std::move(result)}, channel);
    }
    if (coco_) add_to_coco(result);
    Answer answer = writer_.answer(std::move(result));
    if (!channel.folder.empty()) write_files(answer, channel);
    output_.remove_earlier();
    print_answer(answer, channel);
    ++channel.frames;
    meter.count_frame(answer.tier);
  }

  void print_answer(const Answer& answer, const Channel& channel) {
    if (!arguments_.table.empty()) table_.add(answer, answer.frame.file);
    print_line(answer, channel.place);
  }

  /// A damaged video keeps its earlier results, but ids that are in doubt leave no file.
  void add_to_coco(const media::Result& result) {
    try {
      coco_->add(result);
    } catch (const Error&) {
      coco_.reset();
      throw;
    }
  }

  void write_files(Answer& answer, Channel& channel) {
    writer_.write(answer, channel.folder / fmt::format("{:06}", answer.frame.number),
                  {.arrays = arguments_.arrays,
                   .pictures = arguments_.arrays || channel.has_pictures,
                   .drawing = arguments_.draw && channel.has_pictures});
    if (channel.frames > 0 || !answer.files.empty() || !channel.video.empty()) return;
    log_warning(
        fmt::format("nothing is written to {}: for a stream, add --draw or --arrays, or "
                    "name a video, as in -o out.mp4",
                    channel.folder.string()));
  }

  /// The others could not be opened.
  void report_lone_failure(const std::exception_ptr& failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      if (channels_.size() > 1) throw;
      ++channels_[0].failures;
      print_line({{.frame = {.number = channels_[0].frames}, .error = error.what()}},
                 channels_[0].place);
    }
  }

  void report_interruption() const {
    for (const Channel& channel : channels_) {
      if (channel.video.empty() || channel.frames == 0) continue;
      fmt::print(stderr, "run-model: interrupted: {} has the first {} frame(s)\n",
                 printable(channel.video.string()), channel.frames);
    }
    // That is how the recording of a camera ends.
    if (std::ranges::all_of(channels_, &Channel::is_endless)) forgive_ctrl_c();
  }

  void check_failures() const {
    const Channel& first = channels_[0];
    require(!is_alone() || first.failures == 0, "{}{} of {} pictures failed; their lines say why",
            job_.photos.empty() ? job_.streams[0].path + ": " : "", first.failures,
            first.frames + first.failures);
    const int64_t failed =
        std::ssize(job_.streams) - std::ranges::count(channels_, 0, &Channel::failures);
    require(failed == 0, "{} of {} streams failed; their lines say why", failed,
            job_.streams.size());
  }

  const Job& job_;
  const RunArguments& arguments_;
  OutputFolder& output_;
  ResultWriter writer_;
  std::optional<media::CocoWriter> coco_;
  ClassTable table_;
  std::vector<Channel> channels_;  ///< Those that were opened.
};

}  // namespace

void run_streams(const Job& job, const RunArguments& arguments, OutputFolder& folder) {
  require(!media::is_picture_name(folder.file()),
          "{}: a stream has many frames, so give -o a video or a folder", folder.file().string());
  StreamRun(job, arguments, folder).run();
}

void take_first_frame(Job& job, const RunArguments& arguments, const OutputFolder& folder) {
  if (job.streams.empty()) return;
  require(job.streams.size() == 1,
          "several streams can only be run: give one to time, plan, verify or describe a model");
  media::Source source = open_source(job.streams[0], job, arguments, folder);
  // A folder's batches have a plan of their own.
  if (arguments.warm && !media::SourceAccess::unread_photos(source).empty()) {
    predictor_for(job, arguments)
        .stream(open_source(job.streams[0], job, arguments, folder), {.keeps_pictures = false})
        .next();
  }
  const std::optional<media::Frame> frame = source.next();
  require(frame.has_value(), "{}: the stream has no frame", job.streams[0].path);
  require(frame->error.empty(), "{}", frame->error);
  const media::PredictorOptions options{.input = job.stream_input};
  job.model = with_source(job.model, media::choose_frame_input(job.model, options), frame->source);
  const FrameInput input = media::choose_frame_input(job.model, options);
  for (size_t i = 0; i < input.planes.size(); ++i)
    job.tensors.emplace(input.planes[i], Tensor(frame->planes[i]));
  job.streams.clear();
}

}  // namespace ocellus::cli
