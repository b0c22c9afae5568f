// ONNX's own test cases: those of Debian's libonnx-testdata, and the larger set that write_cases.py
// takes from the onnx package. Each must pass, unless a list here names it; then it must be refused
// as unsupported.
#include <ocellus/import.h>

#include <cstdlib>
#include <map>
#include <set>
#include <sstream>

#include "runtime/model_access.h"
#include "tests/support/forced_family.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus::testing {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDebianCases = "/usr/share/libonnx-testdata/data";
constexpr const char* kNewestCases = OCELLUS_BUILD_DIR "/onnx-cases";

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

/// Debian 12's cases have a list of their own. Later releases add cases that the newest suite has.
bool may_be_refused(const std::string& name, const std::set<std::string>& listed) {
  static const std::set<std::string> newest = read_list("refused_newest.txt");
  return listed.contains(name) || newest.contains(name);
}

Model with_open_dimensions(const Model& model) {
  Graph graph = ModelAccess::graph(model);
  for (TensorInfo& input : graph.inputs) {
    if (input.shape) std::ranges::fill(*input.shape, Dimension());
  }
  for (TensorInfo& output : graph.outputs) output.shape.reset();
  return ModelAccess::reopen(std::move(graph));
}

Tensor read_case_tensor(const fs::path& folder, const char* kind, size_t position) {
  return read_tensor_file(folder / "test_data_set_0" / (kind + std::to_string(position) + ".pb"));
}

/// Some families take only weights that they can pack ahead.
Model with_constant_weights(const fs::path& folder, const Model& model) {
  Graph graph = ModelAccess::graph(model);
  for (size_t i = 1; i < graph.inputs.size(); ++i)
    graph.constants.push_back({graph.inputs[i].name, read_case_tensor(folder, "input_", i)});
  graph.inputs.resize(1);
  return ModelAccess::reopen(std::move(graph));
}

void check_case(const fs::path& folder, const Model& model, const SessionOptions& options) {
  const auto read = [&](const char* kind, size_t position) {
    return read_case_tensor(folder, kind, position);
  };
  const std::string name = folder.filename().string();
  const bool is_debians = folder.string().starts_with(kDebianCases);
  // Older suites store a bfloat16 as a u16, which does not fit the model, and truncate where they
  // must round. The newest suite has those cases corrected.
  if (is_debians && name.find("BFLOAT16") != name.npos) return;
  std::vector<Tensor> tensors;
  std::vector<Input> inputs;
  for (const TensorInfo& input : model.inputs()) {
    tensors.push_back(read("input_", tensors.size()));
    inputs.push_back({input.name, tensors.back()});
  }
  const Outputs outputs = Session(model, options).run(inputs);
  // These hold NumPy's own draws of 0 and 1, which no other generator repeats.
  if (folder.filename().string().starts_with("test_bernoulli")) {
    const Tensor drawn = read("output_", 0);
    EXPECT_TRUE(near(outputs[0], filled(drawn.shape(), 0, drawn.type()), 1));
    return;
  }
  // Likewise which elements are dropped. random_test.cpp checks how many, and what the others
  // become.
  if (folder.filename().string().starts_with("test_training_dropout") &&
      to_doubles(tensors[1])[0] > 0) {
    for (size_t i = 0; i < outputs.size(); ++i)
      EXPECT_EQ(outputs[i].shape(), read("output_", i).shape());
    return;
  }
  // Older suites align the last corner to a fractional size. ONNX Runtime, and the same cases in
  // the newest suite, align it to the whole one, which ends the first row as the input's ends.
  const bool is_outdated = is_debians && name.starts_with("test_resize_downsample_scales") &&
                           name.ends_with("align_corners");
  if (is_outdated) {
    EXPECT_EQ(outputs[0].shape(), read("output_", 0).shape());
    const int64_t last = outputs[0].shape().back() - 1;
    EXPECT_NEAR(outputs[0].values<float>()[last],
                tensors[0].values<float>()[tensors[0].shape().back() - 1], 1e-5);
    return;
  }
  // ONNX 1.17 stored results that wrap where they must saturate, and one of an earlier MaxUnpool.
  // The newest suite has those cases corrected.
  const bool is_corrected =
      is_debians &&
      ((name.starts_with("test_qlinearmatmul") && name.find("_int8") != name.npos) ||
       (name.starts_with("test_maxunpool") && ModelAccess::graph(model).nodes.back().opset >= 22));
  if (is_corrected) {
    EXPECT_EQ(outputs[0].shape(), read("output_", 0).shape());
    return;
  }
  // The tolerances of ONNX's own runner: two steps for what is computed in bfloat16.
  const bool is_bfloat = name.find("_bfloat16") != name.npos || name.find("_bf16") != name.npos;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor expected = read("output_", i);
    EXPECT_TRUE(options.precision == Precision::Fp32 || is_bfloat
                    ? near(outputs[i], expected, 1e-5, is_bfloat ? 1.0 / 64 : 1e-3)
                    : all_agree({outputs[i]}, {expected}, options.precision))
        << "output " << i;
  }
}

/// The cases are dealt out to parts, so that several processes can share them.
constexpr size_t kParts = 8;

/// Which sample a quick run takes. tools/dev gives each commit another.
size_t sample_number() {
  const char* given = std::getenv("OCELLUS_SAMPLE");
  return given != nullptr ? std::stoul(given) : 0;
}

/// One case in `sampling`, so that as many samples in a row cover them all.
std::set<std::string> take_sample(const std::set<std::string>& cases, size_t sampling,
                                  size_t number) {
  std::set<std::string> taken;
  for (const std::string& name : cases) {
    if (number++ % sampling == 0) taken.insert(name);
  }
  return taken;
}

/// For each operator, those of the newest cases that consist of it alone, and run.
const std::map<std::string, std::vector<std::string>>& cases_by_operator() {
  static const auto all = [] {
    std::map<std::string, std::vector<std::string>> found;
    const std::set<std::string> refused = read_list("refused_newest.txt");
    for (const std::string& name : list_cases(kNewestCases)) {
      if (refused.contains(name) || name.find("_expanded") != std::string::npos) continue;
      const Model model = import_model(fs::path(kNewestCases) / name / "model.onnx");
      const std::vector<Node>& nodes = ModelAccess::graph(model).nodes;
      if (nodes.size() == 1) found[nodes[0].op].push_back(name);
    }
    return found;
  }();
  return all;
}

/// What a backend runs of the cases in `root`: without --full, on OpenCL, a sample.
std::set<std::string> cases_for(const fs::path& root, const std::string& backend, size_t sampling,
                                bool covers_operators = false) {
  if (is_full_run() || backend == "reference" || backend == "host") return list_cases(root);
  const size_t number = sample_number() + (backend == "gpu_kernels" ? sampling / 2 : 0);
  std::set<std::string> taken = take_sample(list_cases(root), sampling, number);
  if (!covers_operators) return taken;
  for (const auto& [op, names] : cases_by_operator()) taken.insert(names[number % names.size()]);
  return taken;
}

void check_cases(const fs::path& root, const std::set<std::string>& cases, const std::string& list,
                 const std::string& backend, size_t part, bool is_open = false) {
  const SessionOptions options = on_backend(backend);
  if (cases.empty()) GTEST_SKIP() << "there are no cases in " << root;
  const std::set<std::string> refused = read_list(list);
  for (const std::string& name : take_sample(cases, kParts, part)) {
    SCOPED_TRACE(name);
    try {
      const Model model = import_model(root / name / "model.onnx");
      check_case(root / name, is_open ? with_open_dimensions(model) : model, options);
      EXPECT_FALSE(refused.contains(name)) << "it runs now: remove it from " << list;
    } catch (const Error& error) {
      EXPECT_TRUE(may_be_refused(name, refused) && error.code() == ErrorCode::Unsupported)
          << error.what();
    }
  }
}

using OnnxCases = ::testing::TestWithParam<std::tuple<std::string, size_t>>;
INSTANTIATE_TEST_SUITE_P(, OnnxCases,
                         ::testing::Combine(::testing::Values("reference", "host", "cpu_kernels",
                                                              "gpu_kernels"),
                                            ::testing::Range(size_t{0}, kParts)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" +
                                  std::to_string(std::get<1>(test.param));
                         });

TEST_P(OnnxCases, DebiansPassOrAreRefused) {
  const auto& [backend, part] = GetParam();
  check_cases(kDebianCases, cases_for(kDebianCases, backend, 30), "refused_debian.txt", backend,
              part);
}

TEST_P(OnnxCases, NewestPassOrAreRefused) {
  const auto& [backend, part] = GetParam();
  check_cases(kNewestCases, cases_for(kNewestCases, backend, 100, /*covers_operators=*/true),
              "refused_newest.txt", backend, part);
}

TEST_P(OnnxCases, NewestPassWithEveryDimensionOpen) {
  const auto& [backend, part] = GetParam();
  check_cases(kNewestCases, cases_for(kNewestCases, backend, 90), "refused_newest.txt", backend,
              part, /*is_open=*/true);
}

TEST(OnnxSample, HasEachOperatorAndSamplesInARowCoverEveryCase) {
  const std::set<std::string> all = list_cases(kNewestCases);
  if (all.empty()) GTEST_SKIP() << "there are no cases in " << kNewestCases;
  EXPECT_GT(cases_by_operator().size(), 170U);
  const std::set<std::string> quick = cases_for(kNewestCases, "cpu_kernels", 100, true);
  for (const auto& [op, names] : cases_by_operator())
    EXPECT_TRUE(std::ranges::any_of(names, [&](const auto& name) { return quick.contains(name); }))
        << op;
  std::set<std::string> seen;
  for (size_t number = 7; number < 107; ++number) seen.merge(take_sample(all, 100, number));
  EXPECT_EQ(seen, all);
}

constexpr unsigned kForcedParts = 4;
TEST_WITH_FORCED_FAMILIES(ForcedOnnxCases, kForcedParts, "blocked", "direct", "images", "broadcast",
                          "tensor_cores", "pipelined", "warpgroups", "group_attention",
                          "warp_attention", "warpgroup_attention", "patches");

TEST_P(ForcedOnnxCases, PassWithFixedAndWithOpenSizes) {
  const std::set<std::string> operators =
      family().ends_with("attention")
          ? std::set<std::string>{"Attention"}
          : std::set<std::string>{"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"};
  const size_t step = kForcedParts * (is_full_run() ? 1 : 20);
  size_t position = number() * (step / kForcedParts) + sample_number();
  for (const auto& [root, list] :
       {std::pair(kDebianCases, "refused_debian.txt"), {kNewestCases, "refused_newest.txt"}}) {
    const std::set<std::string> refused = read_list(list);
    for (const std::string& name : list_cases(root)) {
      if (may_be_refused(name, refused) || name.find("_expanded") != std::string::npos) continue;
      const fs::path folder = fs::path(root) / name;
      const Model model = import_model(folder / "model.onnx");
      const auto has_operator = [&](const Node& node) { return operators.contains(node.op); };
      if (std::ranges::none_of(ModelAccess::graph(model).nodes, has_operator) ||
          position++ % step != 0)
        continue;
      SCOPED_TRACE(name);
      const Model layer =
          family().ends_with("attention") ? model : with_constant_weights(folder, model);
      check_case(folder, layer, options());
      check_case(folder, with_open_dimensions(layer), options());
    }
  }
}

}  // namespace
}  // namespace ocellus::testing
