#include "tests/support/testing.h"

#include <ocellus/import.h>

#include <cmath>
#include <numeric>

#include "backends/difference.h"
#include "graph/base/files.h"
#include "graph/base/system/environment.h"
#include "runtime/model_access.h"

namespace ocellus::testing {
namespace {

/// Before any test starts a thread.
[[maybe_unused]] const bool kHasSettings = [] {
  // Every plan of every test is verified.
  if (!os::variable("OCELLUS_VERIFY_IR")) os::set_variable("OCELLUS_VERIFY_IR", "1");
  // A test of kernels must not be answered by the host.
  os::set_variable("OCELLUS_WAIT_FOR_DEVICE", "1");
  return true;
}();

}  // namespace

Tensor f32(const Shape& shape, const Values& values) {
  return make_tensor(DataType::F32, shape, values);
}

Tensor i64(const Shape& values) {
  return make_integer_tensor(DataType::I64, {std::ssize(values)}, values);
}

Tensor filled(const Shape& shape, double value, DataType type) {
  return make_tensor(type, shape, Values(element_count(shape), value));
}

Tensor counting(const Shape& shape, DataType type) {
  std::vector<int64_t> values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return make_integer_tensor(type, shape, values);
}

TestGraph& TestGraph::output(const std::string& name) {
  add_output(name);
  return *this;
}

Model TestGraph::model() const { return ModelAccess::make(graph); }

std::vector<Input> TestGraph::feed() const {
  std::vector<Input> named;
  for (size_t i = 0; i < inputs.size(); ++i) named.push_back({graph.inputs[i].name, inputs[i]});
  return named;
}

std::vector<Tensor> TestGraph::run(const SessionOptions& options) const {
  const Outputs outputs = Session(model(), options).run(feed());
  return {outputs.begin(), outputs.end()};
}

TestGraph single_node(const std::string& op, const std::vector<Tensor>& inputs,
                      const Attributes& attributes, size_t outputs) {
  TestGraph test;
  std::vector<std::string> names;
  for (const Tensor& tensor : inputs) names.push_back(test.input(tensor));
  for (const std::string& name : test.add_many(outputs, op, names, attributes)) test.output(name);
  return test;
}

Model doubler() { return import_model(OCELLUS_TESTS_DIR "/runtime/double.json"); }

SessionOptions on_reference() { return {.device = "reference"}; }

SessionOptions on_host(Instructions instructions) {
  return {.device = "host", .instructions = instructions};
}

SessionOptions on_opencl(Schedule schedule) {
  // Opening a GPU takes longer than most tests, so one session keeps it open for all.
  static const Session idle(single_node("Neg", {filled({1}, 0)}).model());
  if (idle.device().kind == DeviceKind::Host) throw std::runtime_error("there is no OpenCL device");
  // The self-check would replace a family whose fault a test is there to see.
  return {.cache_dir = "", .schedule = schedule, .self_check = SelfCheck::Never};
}

SessionOptions on_backend(const std::string& name) {
  if (name == "reference") return on_reference();
  if (name == "host") return on_host();
  if (name == "cpu_kernels") return on_opencl(Schedule::Cpu);
  static const bool is_cpu = Session(doubler(), on_opencl()).device().kind == DeviceKind::Cpu;
  return on_opencl(is_cpu ? Schedule::Gpu : Schedule::Automatic);
}

::testing::AssertionResult each_within(const Tensor& actual, const Tensor& expected,
                                       const std::function<double(size_t, double)>& allowed) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure()
           << "got " << name_of(actual.type()) << to_string(actual.shape()) << ", expected "
           << name_of(expected.type()) << to_string(expected.shape());
  }
  const Values got = to_doubles(actual);
  const Values wanted = to_doubles(expected);
  const bool is_exact = !is_float(actual.type());
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (is_exact || !std::isfinite(wanted[i]) ||
        !(std::fabs(got[i] - wanted[i]) <= allowed(i, wanted[i]))) {
      return ::testing::AssertionFailure() << "element " << i << " of " << to_string(actual.shape())
                                           << " is " << got[i] << ", expected " << wanted[i];
    }
  }
  if (is_exact && !identical(actual, expected))
    return ::testing::AssertionFailure() << "the low bits differ";
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double absolute,
                                double relative) {
  return each_within(actual, expected, [&](size_t, double wanted) {
    return absolute + relative * std::fabs(wanted);
  });
}

::testing::AssertionResult all_agree(const std::vector<Tensor>& actual,
                                     const std::vector<Tensor>& expected) {
  if (actual.size() != expected.size())
    return ::testing::AssertionFailure() << "the counts of outputs differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    Values sizes;
    for (const double value : to_doubles(expected[i])) {
      if (std::isfinite(value) && value != 0) sizes.push_back(std::fabs(value));
    }
    std::ranges::sort(sizes);
    const double usual = sizes.empty() ? 0 : sizes[sizes.size() / 2];
    const double share = sizes.empty() ? 0 : 1 - usual / sizes.back();
    ::testing::AssertionResult result =
        near(actual[i], expected[i], 1e-4 * usual + 1e-6, 1e-4 * share);
    if (!result) return result << " in output " << i;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult all_agree(const std::vector<Tensor>& actual,
                                     const std::vector<Tensor>& expected, Precision precision) {
  if (precision == Precision::Fp32 || actual.size() != expected.size())
    return all_agree(actual, expected);
  for (size_t i = 0; i < actual.size(); ++i) {
    const Values scales = error_scales(expected[i]);
    ::testing::AssertionResult result = each_within(
        actual[i], expected[i], [&](size_t at, double) { return 1e-2 * scales[at] + 1e-6; });
    if (!result) return result << " in output " << i;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult fails_with(const std::function<void()>& action,
                                      const std::vector<std::string>& words) {
  try {
    action();
  } catch (const Error& error) {
    for (const std::string& word : words) {
      if (std::string_view(error.what()).find(word) == std::string_view::npos) {
        return ::testing::AssertionFailure() << "'" << word << "' is not in: " << error.what();
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

bool is_full_run() { return os::variable("OCELLUS_FULL_TESTS").has_value(); }

ScratchFolder::ScratchFolder(const std::string& name)
    : path_(std::filesystem::temp_directory_path() /
            ("ocellus " + name + std::to_string(std::random_device()()))) {
  std::filesystem::create_directory(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(const std::string& name,
                                           std::string_view contents) const {
  write_atomically(path_ / name, {bytes_of(contents)});
  return path_ / name;
}

std::string log_of(const std::function<void()>& action, LogLevel least) {
  struct Restore {
    ~Restore() { set_log_sink({}); }
  } restore;
  std::string lines;
  set_log_sink([&](LogLevel, std::string_view message) { (lines += message) += '\n'; }, least);
  action();
  return lines;
}

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder,
                                            std::string_view extension) {
  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator{folder}, {});
  std::erase_if(
      files, [&](const auto& file) { return !extension.empty() && file.extension() != extension; });
  std::ranges::sort(files);
  return files;
}

std::string read_file(const std::filesystem::path& path) {
  return std::string(map_file(path).text());
}

}  // namespace ocellus::testing
