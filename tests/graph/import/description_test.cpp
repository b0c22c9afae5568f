#include <ocellus/import.h>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

class Description : public ::testing::Test {
 protected:
  Model import(const std::string& text) const {
    return import_model(folder.write("graph.json", text));
  }
  ::testing::AssertionResult refused(const std::string& text,
                                     std::vector<std::string> words) const {
    words.emplace_back("graph.json");
    return fails_with([&] { import(text); }, words);
  }
  static std::string with_constant(const std::string& fields) {
    return R"({"constants": [{"name": "w", )" + fields + R"(}], "outputs": ["w"]})";
  }

  ScratchFolder folder;
};

TEST_F(Description, RunsNodesInAnyOrderAndInlinesOtherFiles) {
  import_model(OCELLUS_TESTS_DIR "/runtime/double.json").save(folder.path() / "double.ocel");
  const Model model = import(
      "\xef\xbb\xbf"
      R"({
    // Comments and a byte-order mark are fine.
    "inputs": [{"name": "x", "type": "u8", "shape": ["n"]}],
    "constants": [{"name": "c", "type": "f32", "shape": [], "values": [0.5]}],
    "nodes": [
      {"op": "Add", "inputs": ["four", "c"], "outputs": ["y"]},
      {"op": "Model", "inputs": ["two"], "outputs": ["four"], "attributes": {"path": "double.ocel"}},
      {"op": "Model", "inputs": ["real"], "outputs": ["two"], "attributes": {"path": "double.ocel"}},
      {"op": "Cast", "inputs": ["x"], "outputs": ["real"], "attributes": {"to": "f32"}}],
    "outputs": ["y"]})");
  EXPECT_TRUE(same(Session(model, on_reference()).run({{"x", counting({3}, DataType::U8)}})["y"],
                   f32({3}, {0.5, 4.5, 8.5})));
}

TEST_F(Description, SaysWhereItIsWrong) {
  EXPECT_TRUE(refused("{\n\"outputs\": [,]}", {"not valid JSON", "line 2"}));
  EXPECT_TRUE(refused(R"({"outputs": [], "node": []})", {"unknown key 'node'"}));
  EXPECT_TRUE(refused(R"({"outputs": [], "outputs": []})", {"twice"}));
  EXPECT_TRUE(refused(R"({"nodes": [{"op": "Relu"}], "outputs": []})",
                      {"nodes[0]", "'outputs' is missing"}));
  EXPECT_TRUE(refused(std::string(5000, '['), {"nested"}));
}

TEST_F(Description, RefusesConstantsThatDoNotFit) {
  EXPECT_TRUE(refused(with_constant(R"("type": "f32", "shape": [3], "values": [1, 2])"),
                      {"\"w\"", "needs 3 values"}));
  EXPECT_TRUE(refused(with_constant(R"("type": "u8", "shape": [], "values": [256])"),
                      {"256 does not fit in u8"}));
  EXPECT_TRUE(
      refused(with_constant(R"("type": "i32", "shape": [], "values": [1.5])"), {"integer", "1.5"}));
  EXPECT_TRUE(refused(with_constant(R"("type": "float", "shape": [], "values": [1])"),
                      {"unknown type", "f32"}));
}

TEST_F(Description, RefusesAFileThatIncludesItself) {
  EXPECT_TRUE(refused(
      R"({"nodes": [{"op": "Model", "outputs": ["y"], "attributes": {"path": "graph.json"}}], "outputs": ["y"]})",
      {"includes itself"}));
}

}  // namespace
}  // namespace ocellus::testing
