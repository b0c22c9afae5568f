// ONNX's own test cases, from Debian's libonnx-testdata. Each must pass, unless refused.txt names
// it; then it must be refused as unsupported.
#include <ocellus/import.h>

#include <set>
#include <sstream>

#include "tests/support/testing.h"
#include "tools/files/tensor_files.h"

namespace ocellus::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kData = "/usr/share/libonnx-testdata/data";
/// Without --full, each schedule runs one case in this many.
constexpr size_t kSampling = 8;

std::vector<std::string> list_cases() {
  std::set<std::string> names;
  for (const std::string suite : {"node", "pytorch-converted", "pytorch-operator"}) {
    std::error_code missing;
    for (const auto& entry : fs::directory_iterator(fs::path(kData) / suite, missing)) {
      names.insert(suite + "/" + entry.path().filename().string());
    }
  }
  return {names.begin(), names.end()};
}

std::set<std::string> refused_cases() {
  std::istringstream lines(read_file(fs::path(OCELLUS_TESTS_DIR) / "conformance/refused.txt"));
  return {std::istream_iterator<std::string>(lines), {}};
}

void check_case(const fs::path& folder, const SessionOptions& options) {
  const Model model = import_model(folder / "model.onnx");
  const auto read = [&](const char* kind, size_t position) {
    return read_tensor_file(folder / "test_data_set_0" / (kind + std::to_string(position) + ".pb"));
  };
  std::vector<Tensor> tensors;
  std::vector<Input> inputs;
  for (const TensorInfo& input : model.inputs()) {
    tensors.push_back(read("input_", tensors.size()));
    inputs.push_back({input.name, tensors.back()});
  }
  const Outputs outputs = Session(model, options).run(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_TRUE(near(outputs[i], read("output_", i), 1e-5, 1e-3)) << "output " << i;
  }
}

TEST_ON_EACH_BACKEND(OnnxCases);

TEST_P(OnnxCases, PassOrAreRefused) {
  const std::vector<std::string> cases = list_cases();
  if (cases.empty()) GTEST_SKIP() << "libonnx-testdata is not installed";
  const std::set<std::string> refused = refused_cases();
  const size_t step = is_full_run() || GetParam() == "reference" ? 1 : kSampling;
  const size_t first = GetParam() == "gpu_kernels" ? step / 2 : 0;
  for (size_t i = first; i < cases.size(); i += step) {
    SCOPED_TRACE(cases[i]);
    try {
      check_case(fs::path(kData) / cases[i], options());
      EXPECT_FALSE(refused.contains(cases[i])) << "it runs now: remove it from refused.txt";
    } catch (const Error& error) {
      EXPECT_TRUE(refused.contains(cases[i]) && error.code() == ErrorCode::Unsupported)
          << error.what();
    }
  }
}

}  // namespace
}  // namespace ocellus::testing
