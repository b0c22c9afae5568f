#include "graph/model/model_file.h"

#include <xxhash.h>

#include <cstring>

#include "graph/model/model_header.h"
#include "tests/support/random_graph.h"

namespace ocellus::testing {
namespace {

class ModelFile : public ::testing::Test {
 protected:
  std::string saved(const Graph& graph) const {
    write_model_file(graph, folder.path() / "saved.ocel");
    return read_file(folder.path() / "saved.ocel");
  }
  Model load(const std::string& contents) const {
    return Model::load(folder.write("model.ocel", contents));
  }

  ScratchFolder folder;
  TestGraph test = random_graph(3, 4, 6);
};

TEST_F(ModelFile, ALoadedModelGivesTheSameResults) {
  const Outputs outputs = Session(load(saved(test.graph)), on_reference()).run(test.feed());
  const std::vector<Tensor> expected = test.run(on_reference());
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(same(outputs[i], expected[i]));
}

TEST_F(ModelFile, KeepsEveryKindOfField) {
  Graph graph;
  graph.inputs = {{"x", DataType::U8, std::vector<Dimension>{{{}, "batch"}, {0}}, {0.5F}, {-3}},
                  {"any"}};
  graph.labels = {"cat", "", "dög"};
  graph.nodes = {{"Future",
                  {"x", ""},
                  {"y"},
                  {{"i", -5},
                   {"f", 0.25F},
                   {"s", "text"},
                   {"is", Shape{1, -2}},
                   {"fs", std::vector{1.5F}},
                   {"ss", std::vector<std::string>{"a", "b"}},
                   {"t", counting({2, 3}, DataType::F16)},
                   {"g", std::make_shared<const Graph>(test.graph)}},
                  "name",
                  17}};
  const std::string contents = saved(graph);
  const Graph read = read_model_file(map_file(folder.path() / "saved.ocel"));
  EXPECT_EQ(to_string(read.inputs[0]), "u8 [batch, 0]");
  EXPECT_EQ(read.inputs[0].scale, std::vector{0.5F});
  EXPECT_EQ(read.inputs[0].zero_point, Shape{-3});
  EXPECT_FALSE(read.inputs[1].shape);
  EXPECT_EQ(read.labels, graph.labels);
  const Node& node = read.nodes.at(0);
  EXPECT_EQ(node.opset, 17);
  EXPECT_EQ(node.integers("is"), (Shape{1, -2}));
  EXPECT_TRUE(same(node.tensor("t"), counting({2, 3}, DataType::F16)));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(node.tensor("t").bytes().data()) % 64, 0U);
  EXPECT_EQ(saved(read), contents);
}

TEST_F(ModelFile, EveryCutAndEveryFlippedByteIsRefused) {
  const std::string whole = saved(test.graph);
  for (size_t at = 0; at < whole.size(); at += at < 64 ? 1 : 7) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << at % 8));
    ASSERT_TRUE(fails_with([&] { load(flipped); }, {"model.ocel"})) << at;
    ASSERT_TRUE(fails_with([&] { load(whole.substr(0, at)); }, {"model.ocel"})) << at;
  }
  EXPECT_TRUE(fails_with([&] { load(whole.substr(0, whole.size() - 1)); }, {"cut short"}));
}

TEST_F(ModelFile, DamageBehindAValidChecksumIsCaughtOrHarmless) {
  const std::string whole = saved(test.graph);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = whole;
    damaged[sizeof(ModelHeader) + random() % (whole.size() - sizeof(ModelHeader))] =
        static_cast<char>(random());
    const std::uint64_t checksum =
        XXH3_64bits(&damaged[kChecksumStart], whole.size() - kChecksumStart);
    std::memcpy(&damaged[offsetof(ModelHeader, checksum)], &checksum, sizeof checksum);
    refused += fails_with([&] { load(damaged); }, {}) ? 1 : 0;
  }
  EXPECT_GT(refused, 100);
}

TEST_F(ModelFile, ANewerFormatIsNamed) {
  std::string contents = saved(test.graph);
  contents[offsetof(ModelHeader, version)] = 9;
  EXPECT_TRUE(fails_with([&] { load(contents); }, {"version 9", "newer"}));
}

}  // namespace
}  // namespace ocellus::testing
