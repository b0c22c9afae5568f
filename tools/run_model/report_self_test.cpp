// A self-test as text, for a user to attach to a bug report.
#include <fmt/core.h>
#include <ocellus/version.h>

#include "graph/base/text.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {

std::string to_text(const SelfTest& test) {
  const DeviceInfo& device = test.device;
  std::string text = fmt::format(
      "Ocellus {}\ndevice    {} ({}, {} compute units) by {}\ndriver    {}, {}\nfeatures  {}\n\n"
      "Kernels beside the reference backend\n",
      version(), device.name, name_of(device.kind), device.compute_units, device.vendor,
      device.platform, device.driver, join(test.features));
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

}  // namespace ocellus::cli
