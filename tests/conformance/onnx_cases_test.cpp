// ONNX's own test cases: those of Debian's libonnx-testdata, and the larger set that write_cases.py
// takes from the onnx package. Each must pass, unless a list here names it; then it must be refused
// as unsupported.
#include <ocellus/import.h>

#include <set>
#include <sstream>

#include "tests/support/testing.h"
#include "tools/files/tensor_files.h"

namespace ocellus::testing {
namespace {

namespace fs = std::filesystem;

std::set<std::string> list_cases(const fs::path& root) {
  std::set<std::string> names;
  for (const std::string suite : {"node", "pytorch-converted", "pytorch-operator"}) {
    std::error_code missing;
    for (const auto& entry : fs::directory_iterator(root / suite, missing)) {
      names.insert(suite + "/" + entry.path().filename().string());
    }
  }
  return names;
}

std::set<std::string> read_list(const std::string& name) {
  std::istringstream lines(read_file(fs::path(OCELLUS_TESTS_DIR) / "conformance" / name));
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

/// Without --full, each schedule runs one case in `sampling`.
void check_cases(const fs::path& root, const std::string& list, const SessionOptions& options,
                 size_t sampling) {
  const std::set<std::string> cases = list_cases(root);
  if (cases.empty()) GTEST_SKIP() << "there are no cases in " << root;
  const std::set<std::string> refused = read_list(list);
  const size_t step = is_full_run() || options.device == "reference" ? 1 : sampling;
  size_t position = options.schedule == Schedule::Gpu ? step / 2 : 0;
  for (const std::string& name : cases) {
    if (position++ % step != 0) continue;
    SCOPED_TRACE(name);
    try {
      check_case(root / name, options);
      EXPECT_FALSE(refused.contains(name)) << "it runs now: remove it from " << list;
    } catch (const Error& error) {
      EXPECT_TRUE(refused.contains(name) && error.code() == ErrorCode::Unsupported) << error.what();
    }
  }
}

TEST_ON_EACH_BACKEND(OnnxCases);

TEST_P(OnnxCases, DebiansPassOrAreRefused) {
  check_cases("/usr/share/libonnx-testdata/data", "refused_debian.txt", options(), 12);
}

TEST_P(OnnxCases, NewestPassOrAreRefused) {
  check_cases(OCELLUS_BUILD_DIR "/onnx-cases", "refused_newest.txt", options(), 40);
}

}  // namespace
}  // namespace ocellus::testing
