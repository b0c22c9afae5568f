#include <ocellus/media.h>
#include <ocellus/verify.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <future>

#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "graph/base/read_check.h"
#include "graph/base/system/machine.h"
#include "graph/base/text.h"
#include "runtime/device_tier.h"
#include "runtime/media/output_reader.h"
#include "runtime/media/poses/movenet.h"
#include "runtime/media/results.h"
#include "tools/commands.h"
#include "tools/common/common.h"
#include "tools/common/files/tensor_files.h"
#include "tools/run_model/class_table.h"
#include "tools/run_model/inputs.h"
#include "tools/run_model/meter.h"
#include "tools/run_model/report.h"
#include "tools/run_model/results.h"
#include "tools/run_model/segmenter.h"
#include "tools/run_model/self_test.h"
#include "tools/run_model/stream.h"

namespace ocellus::cli {
namespace {

/// The time before main() is that of loading libraries, which the processor time so far measures.
Clock::time_point process_start() {
  return Clock::now() - std::chrono::microseconds(std::llround(processor_seconds() * 1e6));
}

Spread spread_of(std::vector<double> times) {
  std::ranges::sort(times);
  const size_t count = times.size();
  return {(times[(count - 1) / 2] + times[count / 2]) / 2, times[0], times[(count * 99 - 1) / 100]};
}

/// A cache that cannot be written only slows a run, but it is all that --warm is for.
void check_warm(const Model& model, const std::vector<Input>& inputs,
                const SessionOptions& options) {
  Session next(model, options);
  next.plan(inputs);
  if (next.device().kind == DeviceKind::Host && options.device != "host")
    fail(ErrorCode::Device, "the cache was not filled, since no OpenCL device can run the model");
  if (next.counters().programs_compiled == 0) return;
  fail(ErrorCode::Io,
       "the cache did not keep the kernels: give --cache-dir a folder that only you can write to, "
       "and a --cache-limit that holds them");
}

/// A later run may give inputs of these shapes without --shape, and then needs the open plan.
void warm_open_sizes(const std::vector<Input>& inputs, const RunArguments& arguments) {
  ModelArguments unfixed = arguments.model;
  unfixed.shapes.clear();
  if (unfixed.detects) return;  // It has one size in any case.
  const Model model = open_model(unfixed);
  const auto is_taken = [&](const Input& input) {
    const auto own = std::ranges::find(model.inputs(), input.name, &TensorInfo::name);
    const auto& tensor = std::get<TensorView>(input.tensor);
    return own != model.inputs().end() && own->type == tensor.type() &&
           accepts(*own, tensor.shape());
  };
  if (!std::ranges::all_of(inputs, is_taken)) return;
  Session(model, arguments.session).plan(inputs);
  check_warm(model, inputs, arguments.session);
}

void write_diagrams(Report& report, const RunArguments& arguments, OutputFolder& folder) {
  const auto write = [&](const char* name, const std::string& text) {
    write_atomically(
        report.result.files.emplace_back(folder.prepare(folder.root() / name).string()),
        {bytes_of(text)});
  };
  if (arguments.plan) {
    write("plan.dot", to_graphviz(report.plan));
    write("pool.svg", to_pool_svg(report.plan));
  }
  if (report.profile) write("trace.json", to_trace(report.plan, *report.profile));
}

Replay replay(const Model& model, const std::vector<Input>& inputs, const RunArguments& arguments) {
  Replay found = in_context(arguments.model.path, [&] {
    return verify_kernels(model, inputs, arguments.session, arguments.replayed_kernel);
  });
  if (!found.kernel) return found;
  fail(ErrorCode::Device,
       "{}: kernel {} differs from the interpreter, with a relative error of {:.2g}. Its nodes are "
       "[{}], and its schedule is '{}'",
       arguments.model.path, *found.kernel, found.error, join(found.nodes), found.schedule);
}

Answer write_result(const Job& job, std::vector<Tensor> outputs, Tier tier, ResultWriter& writer,
                    const RunArguments& arguments, OutputFolder& folder) {
  media::Result result = media::make_result(job.model, std::move(outputs), tier);
  result.frame = job.frame();
  media::OutputReader(job.model, "", job.tile.has_value()).add_to(result);
  if (!arguments.coco.empty()) {
    require(!job.picture.empty(), "--coco needs a picture, a folder or a video");
    media::CocoWriter coco(folder.prepare(arguments.coco), job.model, arguments.annotations);
    coco.add(result, job.picture);
    coco.finish();
  }
  Answer answer = writer.answer(std::move(result));
  if (!arguments.table.empty()) {
    ClassTable table;
    table.add(answer, job.picture);
    table.write(answer.files.emplace_back(folder.prepare(arguments.table).string()));
  }
  if (!folder.file().empty()) writer.show(answer, folder.file());
  if (!folder.root().empty())
    writer.write(answer, folder.root(),
                 {.arrays = true, .pictures = true, .drawing = arguments.draw});
  return answer;
}

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

std::string answerer(const Session& session, Tier tier) {
  return tier == Tier::Host ? "host" : session.device().name;
}

Report run_in_tiles(const Job& job, const RunArguments& arguments, OutputFolder& folder,
                    Clock::time_point start) {
  require(!arguments.takes_random_inputs(),
          "--tile runs this model many times: to time, plan or verify one tile, give --shape");
  ResultWriter writer(job.model, arguments, folder);
  Report report;
  media::TiledOutputs outputs = in_context(arguments.model.path, [&] {
    media::TiledSession tiles(job.model, job.tile.value(), arguments.session);
    media::TiledOutputs all = tiles.run(job.inputs());
    report = {.device = answerer(tiles.session(), all.tier),
              .tier = all.tier,
              .plan = tiles.session().last_plan(),
              .counters = tiles.session().counters(),
              .first_result_ms = milliseconds_since(start)};
    return all;
  });
  report.result =
      write_result(job, std::move(outputs.tensors), report.tier, writer, arguments, folder);
  folder.remove_earlier();
  return report;
}

Report run(Session session, const Job& job, const RunArguments& arguments, OutputFolder& folder,
           Clock::time_point start) {
  const std::vector<Input> inputs = job.inputs();
  ResultWriter writer(job.model, arguments, folder);
  Outputs outputs = in_context(arguments.model.path, [&] { return session.run(inputs); });
  Report report{.device = answerer(session, outputs.tier()),
                .tier = outputs.tier(),
                .lists_kernels = arguments.plan || arguments.profile,
                .has_random_input = job.has_random_input,
                .first_result_ms = milliseconds_since(start)};
  if (arguments.tune) {
    report.tuning = session.tune(inputs, {arguments.tune_seconds});
    session.reset_state();
    outputs = session.run(inputs);
  }
  report.plan = arguments.takes_random_inputs() ? session.plan(inputs) : session.last_plan();
  if (arguments.warm) check_warm(job.model, inputs, arguments.session);
  if (arguments.warm && !arguments.model.shapes.empty()) warm_open_sizes(inputs, arguments);
  if (arguments.replays) {
    report.replay = replay(job.model, inputs, arguments);
  } else if (arguments.verify) {
    if (const auto difference = verify(job.model, inputs, arguments.session)) {
      fail(ErrorCode::Device,
           "{}: {} is the first to differ from the reference backend: tensor '{}' has a relative "
           "error of {:.2g}",
           arguments.model.path, difference->node, difference->tensor, difference->error);
    }
    report.is_verified = true;
  }

  if (arguments.bench > 0) {
    const Timings timings = session.benchmark(inputs, arguments.bench);
    report.latency = {spread_of(timings.latency_ms), spread_of(timings.device_latency_ms)};
  }
  if (arguments.profile) report.profile = session.profile(inputs, std::max(arguments.bench, 20));
  report.counters = session.counters();
  // Or it would start the driver while the results are written, and the exit would wait for that.
  static_cast<void>(Session(std::move(session)));
  CallLimits::check_not_stopped();
  report.result =
      write_result(job, {outputs.begin(), outputs.end()}, report.tier, writer, arguments, folder);
  if (!folder.root().empty()) write_diagrams(report, arguments, folder);
  folder.remove_earlier();
  return report;
}

/// Some of these are read only once results are being written.
void check_later_inputs(const GivenInputs& inputs, const std::string& labels,
                        const OutputFolder& folder) {
  for (const GivenInput& input : inputs) {
    in_context(input.path, [&] {
      input.path == "-" ? folder.check_standard_input() : folder.check_input(input.path);
    });
  }
  in_context(labels, [&] { folder.check_input(labels); });
}

/// The flags and the inputs may call for a detector, and several streams for one that takes a
/// batch.
Model fit_to_inputs(const Model& opened, const GivenInputs& inputs, RunArguments& arguments) {
  ModelArguments& flags = arguments.model;
  const bool needs_boxes = arguments.stream.tracks() && !media::gives_poses(opened);
  const Model model = needs_boxes               ? as_detector_for("tracking", opened, flags)
                      : !arguments.coco.empty() ? as_detector_for("--coco", opened, flags)
                      : has_frames(inputs)      ? as_detector_if_bare(opened, flags)
                                                : opened;
  if (!flags.detects || !has_several_streams(inputs)) return model;
  flags.edits.emplace_back([](Preprocessing& how) { how.batch = true; });
  return open_model(flags);
}

void run_and_print(RunArguments arguments, const MaskedCommandLine& command,
                   Clock::time_point start) {
  const auto print = [&](const auto& result) {
    fmt::print("{}", arguments.json ? to_json(result) : to_text(result));
    // The exit may have to wait for the driver.
    if (std::fflush(stdout) != 0) fail(ErrorCode::Io, "cannot write to standard output");
  };
  if (arguments.list_devices) return print(list_devices());
  if (arguments.self_test) return run_self_test(arguments.session, arguments.json);
  if (arguments.takes_random_inputs()) arguments.session.wait_for_device = true;
  // A driver takes about as long to start as a large model takes to read, so it starts meanwhile.
  std::future<std::vector<DeviceInfo>> driver;
  if (!arguments.info && starts_driver_at_once(arguments.session))
    driver = std::async(std::launch::async | std::launch::deferred, list_devices);
  OutputFolder folder(arguments.info ? "" : arguments.output);
  std::error_code ignored;
  require(!std::filesystem::equivalent(arguments.table, arguments.model.labels, ignored),
          "{}: the table would replace the labels", arguments.table);
  const ReadCheck spares_inputs(
      [&](const std::filesystem::path& file) { folder.check_input(file); });
  arguments.model.import.keeps_unknown_nodes = arguments.info;
  const Model opened = open_model(arguments.model);
  if (arguments.info && !opened.unknown_nodes().empty())
    return print(ModelReport{opened, list_signatures(arguments.model.path)});
  const GivenInputs inputs = split_inputs(arguments.inputs, opened, command);
  check_later_inputs(inputs, arguments.model.labels, folder);
  require(!arguments.arrays || folder.file().empty(), "--arrays needs a folder for -o");
  Job job = prepare_job(fit_to_inputs(opened, inputs, arguments), inputs, arguments);
  const bool writes_arrays = !folder.root().empty() && (job.streams.empty() || arguments.arrays);
  job.model = fit_segmenter(job.model, arguments, writes_arrays, !folder.file().empty());
  if (!job.streams.empty() && !arguments.info && !arguments.takes_random_inputs())
    return run_streams(job, arguments, folder);
  take_first_frame(job, arguments, folder);
  if (arguments.info) return print(ModelReport{job.model, list_signatures(arguments.model.path)});
  require(!arguments.stream.tracks() || arguments.takes_random_inputs(),
          "tracks and counts need a stream, such as a video");
  require(!media::is_video_name(folder.file()),
          "{}: one run gives no video, so give -o a picture or a folder", arguments.output);
  arguments.session.inputs_are_stand_ins |= job.has_random_input;
  if (job.tile) return print(run_in_tiles(job, arguments, folder, start));
  print(run(Session(job.model, arguments.session), job, arguments, folder, start));
}

}  // namespace

int run_model(int argc, char** argv) {
  const Clock::time_point start = process_start();
  MaskedCommandLine command(argc, argv);
  const auto parsed = parse_run_arguments(command.argc(), command.argv());
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return run_tool("run-model",
                  [&] { run_and_print(std::get<RunArguments>(parsed), command, start); });
}

}  // namespace ocellus::cli
