#include "tools/run_model/self_test.h"

#include <ocellus/log.h>
#include <ocellus/version.h>

#include <mutex>

#include "graph/base/fail.h"
#include "graph/base/system/environment.h"
#include "graph/base/system/machine.h"
#include "graph/base/text.h"
#include "tools/common/common.h"
#include "tools/run_model/anonymous.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {
namespace {

/// The warnings, each once: a probe that fails does so in each precision.
struct HeardWarnings {
  std::mutex mutex;
  std::vector<std::string> texts;
};

std::shared_ptr<HeardWarnings> listen_for_warnings() {
  auto heard = std::make_shared<HeardWarnings>();
  const bool shows_log = os::variable("OCELLUS_LOG").has_value();
  const auto keep = [heard](LogLevel, std::string_view text) {
    const std::lock_guard lock(heard->mutex);
    if (std::ranges::count(heard->texts, text) == 0) heard->texts.emplace_back(text);
  };
  if (!shows_log) set_log_sink(keep, LogLevel::Warning);
  return heard;
}

DeviceInfo anonymous_device(DeviceInfo device, const Anonymiser& hide) {
  for (std::string* text : {&device.name, &device.vendor, &device.platform, &device.driver})
    *text = hide(*text);
  return device;
}

SelfTest anonymous_test(SelfTest test, const Anonymiser& hide) {
  test.device = anonymous_device(test.device, hide);
  for (FamilyCheck& check : test.checks) check.problem = hide(check.problem);
  return test;
}

std::string describe_machine(const Anonymiser& hide) {
  const os::Identity own = os::identity();
  std::string text = fmt::format("Ocellus {}\nsystem    {} {} on {}, {} usable cores\n", version(),
                                 own.system, hide(own.release), own.processor, usable_cores());
  try {
    size_t position = 0;
    for (const DeviceInfo& listed : list_devices()) {
      const DeviceInfo device = anonymous_device(listed, hide);
      text += fmt::format("found {:<4}{}; {}, {}\n", position++, device.name, device.platform,
                          device.driver);
    }
  } catch (const Error&) {
    // The test has failed of the same cause, and gives it.
    text += "found     no device\n";
  }
  return text;
}

std::string describe_test(const SelfTest& test) {
  const DeviceInfo& device = test.device;
  std::string text = fmt::format(
      "device    {} ({}, {} compute units, {}) by {}\ndriver    {}, {}\nfeatures  {}\n\n"
      "Kernels beside the reference backend\n",
      device.name, name_of(device.kind), device.compute_units,
      format_bytes(static_cast<double>(device.memory_bytes)), device.vendor, device.platform,
      device.driver, join(test.features));
  for (const FamilyCheck& check : test.checks) {
    text += fmt::format("  {:<10}{:<17}{}\n", name_of(check.precision), check.family,
                        check.passed ? fmt::format("passed, within {:.1g}", check.error)
                                     : "FAILED: " + check.problem);
  }
  text += fmt::format("  for other devices: {}\n\n", join(test.unused_families));
  if (test.ceilings.gflops == 0) return text + "The driver cannot time a kernel.\n";
  text += fmt::format("Typical layers, under ceilings of {:.0f} GFLOP/s and {:.1f} GB/s\n",
                      test.ceilings.gflops, test.ceilings.gigabytes_per_second);
  for (const LayerSpeed& layer : test.layers) {
    text += fmt::format("  {:<10}{:<48}{:8.3f} ms {:7.0f} GFLOP/s {:6.1f} GB/s  {}\n",
                        name_of(layer.precision), layer.layer, layer.milliseconds,
                        giga_rate(layer.operations, layer.milliseconds),
                        giga_rate(layer.bytes, layer.milliseconds), layer.schedule);
  }
  return text;
}

/// As a block of Markdown, whose fence is longer than any that a driver's message holds.
std::string fenced(const std::string& text) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}text\n{1}{0}\n", fence, printable(text));
}

/// Ahead of an error, and of an exit that may have to wait for the driver.
void flush_report() {
  if (std::fflush(stdout) != 0) fail(ErrorCode::Io, "cannot write to standard output");
}

/// A device that cannot even be tested is the one whose report is most wanted.
void print_bug_report(const std::function<SelfTest()>& run, const Anonymiser& hide) {
  const std::shared_ptr<HeardWarnings> heard = listen_for_warnings();
  std::string findings;
  std::optional<Error> failure;
  try {
    const SelfTest test = run();
    findings = describe_test(test);
    if (!test.passed()) failure.emplace(ErrorCode::Device, "some kernels fail on this device");
  } catch (const Error& error) {
    // These are mistakes in the command.
    if (error.code() == ErrorCode::InvalidInput || error.code() == ErrorCode::Unsupported) throw;
    failure.emplace(error.code(), hide(error.what()));
  }
  std::string text = describe_machine(hide) + findings + "\n";
  const std::lock_guard lock(heard->mutex);
  for (const std::string& warning : heard->texts) text += "warning   " + hide(warning) + "\n";
  text += fmt::format("result    {}\n",
                      failure ? fmt::format("FAILED: {}", failure->what()) : "passed");
  fmt::print("Paste this into a bug report. It names no user, machine or path.\n\n{}",
             fenced(text));
  flush_report();
  if (failure) throw Error(*failure);
}

}  // namespace

void run_self_test(const SessionOptions& options, bool as_json) {
  const Anonymiser hide;
  const auto run = [&] { return anonymous_test(self_test(options), hide); };
  if (!as_json) return print_bug_report(run, hide);
  const SelfTest test = run();
  fmt::print("{}", to_json(test));
  flush_report();
  if (!test.passed()) fail(ErrorCode::Device, "some kernels fail on this device");
}

}  // namespace ocellus::cli
