#include <ocellus/verify.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <numeric>

#include "graph/fail.h"
#include "tools/cli/common.h"
#include "tools/files/tensor_files.h"
#include "tools/run_model/inputs.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// The time before main() is that of loading libraries, which the processor time so far measures.
Clock::time_point process_start() {
  return Clock::now() - std::chrono::microseconds(std::clock() * 1'000'000 / CLOCKS_PER_SEC);
}

void show_progress(const CompileProgress& progress) {
  constexpr std::string_view kClearLine = "\r\x1b[K";
  fmt::print(stderr, "{}", kClearLine);
  if (progress.ready == progress.total) return;
  fmt::print(stderr, "Compiling kernels, for this first run only: {}/{} ", progress.ready,
             progress.total);
}

Spread spread_of(std::vector<double> times) {
  std::ranges::sort(times);
  const size_t count = times.size();
  return {(times[(count - 1) / 2] + times[count / 2]) / 2, times[0], times[(count * 99 - 1) / 100]};
}

/// The classes are the last axis that is longer than 1, as in [N, 1000] and [N, 1000, 1, 1].
std::vector<RankedClass> rank_classes(const Tensor& output, const TensorInfo& info,
                                      const RunArguments& arguments) {
  size_t classes = 1;
  for (size_t axis = output.shape().size() > 1 ? 1 : 0; axis < output.shape().size(); ++axis) {
    if (output.shape()[axis] > 1) classes = output.shape()[axis];
  }
  const auto labels = arguments.labels.empty() ? std::vector<std::string>(classes)
                                               : read_labels(arguments.labels, classes);
  const size_t count = std::min<size_t>(arguments.top > 0 ? arguments.top : 5, classes);
  std::vector<double> scores = to_doubles(output);
  if (info.scale.size() == 1 && info.zero_point.size() == 1) {
    for (double& score : scores)
      score = (score - static_cast<double>(info.zero_point[0])) * info.scale[0];
  }
  std::vector<RankedClass> top;
  for (size_t sample = 0; sample < scores.size() / classes; ++sample) {
    const double* row = &scores[sample * classes];
    std::vector<size_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t i) { return std::isnan(row[i]) ? -HUGE_VAL : row[i]; });
    for (const size_t i : std::span(order).first(count))
      top.push_back({sample, i, row[i], labels[i]});
  }
  return top;
}

std::vector<std::string> write_outputs(const std::filesystem::path& folder,
                                       const std::vector<Tensor>& outputs) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    fail(ErrorCode::Io, "{}: cannot create the folder: {}", folder.string(), error.message());
  std::vector<std::string> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    write_npy(files.emplace_back(folder / fmt::format("output_{}.npy", i)), outputs[i]);
    if (is_picture(outputs[i]))
      write_png(files.emplace_back(folder / fmt::format("output_{}.png", i)), outputs[i]);
  }
  return files;
}

Report run(const RunArguments& arguments, const Job& job, Clock::time_point start) {
  SessionOptions options = arguments.session;
  if (isatty(STDERR_FILENO) != 0) options.on_progress = show_progress;
  Session session(job.model, options);
  std::vector<Input> inputs;
  for (size_t i = 0; i < job.inputs.size(); ++i)
    inputs.push_back({job.model.inputs()[i].name, job.inputs[i]});

  const Outputs outputs = in_context(arguments.model.path, [&] { return session.run(inputs); });
  Report report{
      .device = session.device(),
      .lists_kernels = arguments.plan || arguments.profile,
      .has_random_input = job.has_random_input,
      .outputs = {outputs.begin(), outputs.end()},
      .first_result_ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count()};
  report.plan = session.plan(inputs);
  if (arguments.verify) {
    if (const auto difference = verify(job.model, inputs, options)) {
      fail(ErrorCode::Device,
           "{}: {} is the first to differ from the reference backend: tensor '{}' has a relative "
           "error of {:.2g}",
           arguments.model.path, difference->node, difference->tensor, difference->error);
    }
    report.is_verified = true;
  }
  if (arguments.top > 0 || !arguments.labels.empty())
    report.top = rank_classes(report.outputs[0], report.plan.outputs[0], arguments);
  if (arguments.bench > 0) {
    const Timings timings = session.benchmark(inputs, arguments.bench);
    report.latency = {spread_of(timings.latency_ms), spread_of(timings.device_latency_ms)};
  }
  if (arguments.profile) report.kernel_ms = session.profile(inputs, std::max(arguments.bench, 20));
  report.counters = session.counters();
  if (!arguments.output_folder.empty())
    report.files = write_outputs(arguments.output_folder, report.outputs);
  return report;
}

void run_and_print(const RunArguments& arguments, Clock::time_point start) {
  const auto print = [&](const auto& result) {
    fmt::print("{}", arguments.json ? to_json(result) : to_text(result));
  };
  if (arguments.list_devices) return print(list_devices());
  const Job job = prepare_job(arguments);
  if (arguments.info) return print(job.model);
  print(run(arguments, job, start));
}

}  // namespace
}  // namespace ocellus::cli

int main(int argc, char** argv) {
  using namespace ocellus::cli;
  const Clock::time_point start = process_start();
  const auto parsed = parse_run_arguments(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return run_tool("run-model", [&] { run_and_print(std::get<RunArguments>(parsed), start); });
}
