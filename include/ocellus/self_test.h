// Checks and times a device, without a model.
#pragma once

#include <ocellus/device.h>
#include <algorithm>

namespace ocellus {

/// One family of kernels beside the reference backend.
struct FamilyCheck {
  std::string family;
  Precision precision = Precision::Fp32;
  bool passed = false;
  /// The largest difference: as a share of the largest value, or between integers.
  double error = 0;
  std::string problem;  ///< Empty if it passed.
};

struct LayerSpeed {
  std::string layer;
  Precision precision = Precision::Fp32;
  std::string schedule;  ///< Of its slowest kernel.
  double milliseconds = 0;
  double operations = 0;
  double bytes = 0;
};

struct SelfTest {
  DeviceInfo device;
  std::vector<std::string> features;  ///< What the device has that kernels can use, in words.
  std::vector<FamilyCheck> checks;
  std::vector<std::string> unused_families;  ///< They are for other kinds of device.
  Ceilings ceilings;                         ///< 0 if the driver cannot time a kernel.
  /// In each precision. None if they cannot be timed, or have no right kernels.
  std::vector<LayerSpeed> layers;

  bool passed() const {
    return std::all_of(checks.begin(), checks.end(),
                       [](const FamilyCheck& check) { return check.passed; });
  }
};

/// Runs every family of kernels that suits the device, in each precision, whatever the cache holds.
SelfTest self_test(const SessionOptions& options = {});

}  // namespace ocellus
