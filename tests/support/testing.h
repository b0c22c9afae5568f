// What the tests share: building graphs, running them, and comparing tensors.
#pragma once

#include <gtest/gtest.h>
#include <ocellus/ocellus.h>

#include <algorithm>
#include <random>

#include "graph/model/sample_graph.h"

namespace ocellus::testing {

using Values = std::vector<double>;

Tensor f32(const Shape& shape, const Values& values);
Tensor i64(const Shape& values);
Tensor filled(const Shape& shape, double value, DataType type = DataType::F32);
/// 0, 1, 2 and so on.
Tensor counting(const Shape& shape, DataType type = DataType::F32);

struct TestGraph : SampleGraph {
  TestGraph& output(const std::string& name);

  Model model() const;
  std::vector<Input> feed() const;
  std::vector<Tensor> run(const SessionOptions& options) const;
};

/// One node, all of whose inputs are the graph's.
TestGraph single_node(const std::string& op, const std::vector<Tensor>& inputs,
                      const Attributes& attributes = {}, size_t outputs = 1);

/// y = 2x, for a vector x of any length.
Model doubler();

SessionOptions on_reference();
SessionOptions on_host(Instructions instructions = Instructions::Best);
/// The default OpenCL device, without a cache.
SessionOptions on_opencl(Schedule schedule = Schedule::Automatic);

/// "reference", "host", "cpu_kernels" or "gpu_kernels". On a GPU the last has its vendor's
/// instructions too.
SessionOptions on_backend(const std::string& name);

/// A test that runs on the reference and host backends, and under both OpenCL schedules.
class OnEachBackend : public ::testing::TestWithParam<std::string> {
 protected:
  static SessionOptions options() { return on_backend(GetParam()); }
  static std::vector<Tensor> run(const TestGraph& graph) { return graph.run(options()); }
  static Tensor run(const std::string& op, const std::vector<Tensor>& inputs,
                    const Attributes& attributes = {}) {
    return run(single_node(op, inputs, attributes))[0];
  }
};

#define TEST_ON_EACH_BACKEND(suite)                                                              \
  using suite = OnEachBackend;                                                                   \
  INSTANTIATE_TEST_SUITE_P(, suite,                                                              \
                           ::testing::Values("reference", "host", "cpu_kernels", "gpu_kernels"), \
                           [](const auto& test) { return test.param; })

/// `allowed` gives the largest error of a float, from its position and its expected value.
::testing::AssertionResult each_within(const Tensor& actual, const Tensor& expected,
                                       const std::function<double(size_t, double)>& allowed);
/// Whether each element is within `absolute` + `relative` * |expected|. NaN matches only NaN.
::testing::AssertionResult near(const Tensor& actual, const Tensor& expected,
                                double absolute = 1e-5, double relative = 0);
inline ::testing::AssertionResult same(const Tensor& actual, const Tensor& expected) {
  return near(actual, expected, 0);
}
/// Likewise for each pair. An element may be off by about 1e-4 of its own size, or, since sums
/// cancel, of the median size.
::testing::AssertionResult all_agree(const std::vector<Tensor>& actual,
                                     const std::vector<Tensor>& expected);

/// For a session's outputs. In fp16 an element may be off by a hundredth of its own scale:
/// backends/difference.h.
::testing::AssertionResult all_agree(const std::vector<Tensor>& actual,
                                     const std::vector<Tensor>& expected, Precision precision);

/// Whether `action` throws an Error whose message holds each of `words`.
::testing::AssertionResult fails_with(const std::function<void()>& action,
                                      const std::vector<std::string>& words);

/// Whether the slow suites were asked for, by `tools/dev test --full`.
bool is_full_run();

/// A new folder, removed with this object.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& name = "test é猫😀");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

/// Sorted by name. All of them, unless an extension is given.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder,
                                            std::string_view extension = {});

std::string read_file(const std::filesystem::path& path);

/// The library's messages of `least` and above while `action` runs, each on a line.
std::string log_of(const std::function<void()>& action, LogLevel least = LogLevel::Info);

}  // namespace ocellus::testing
