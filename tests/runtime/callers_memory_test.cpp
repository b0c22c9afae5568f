// A CPU reads large inputs and writes large outputs where they lie.
#include <cstring>

#include "tests/support/layers.h"
#include "tests/support/system.h"

namespace ocellus::testing {
namespace {

TEST_ON_EACH_BACKEND(CallersMemory);

/// A copy that ends one element before a page that cannot be read, so it is aligned for no vector.
Tensor at_end_of_pages(const Tensor& tensor) {
  const int64_t bytes = std::ssize(tensor.bytes()) + static_cast<int64_t>(size_of(tensor.type()));
  const std::shared_ptr<std::byte> start = bytes_before_guard(bytes);
  std::memcpy(start.get(), tensor.data(), tensor.bytes().size());
  return {tensor.type(), start, tensor.shape()};
}

std::span<std::byte> writable(const Tensor& tensor) {
  return {static_cast<std::byte*>(const_cast<void*>(tensor.data())), tensor.bytes().size()};
}

TEST_P(CallersMemory, InputsAndDestinationsMayLieAtAnyAddress) {
  TestGraph test;
  const std::string planes = test.input(random_tensor({1, 4, 64, 128}, 1));
  const std::string rows = test.input(random_tensor({256, 32}, 2));
  const std::string grey = test.input(random_tensor({1, 256, 512, 1}, 3, DataType::U8));
  test.output(test.add("Relu", {planes}))
      .output(
          test.add("MaxPool", {planes}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}}))
      .output(test.add("MatMul", {rows, test.constant(random_tensor({32, 32}, 4))}))
      .output(test.add_many(2, "GaussianPyramid", {grey})[1]);
  const std::vector<Tensor> expected = test.run(on_reference());
  for (Tensor& input : test.inputs) input = at_end_of_pages(input);
  Session session(test.model(), options());
  std::vector<Tensor> results;
  std::vector<Destination> destinations;
  for (const TensorInfo& output : session.model().outputs()) {
    results.push_back(at_end_of_pages(make_zeros(output.type, expected[results.size()].shape())));
    destinations.push_back({output.name, writable(results.back())});
  }
  session.run(test.feed(), destinations);
  EXPECT_TRUE(all_agree(results, expected));
}

TEST_P(CallersMemory, AnOutputMayReplaceItsInput) {
  const Tensor x = random_tensor({200, 200}, 1);
  const TestGraph test = single_node("Transpose", {Tensor(TensorView(x))});
  Session session(test.model(), options());
  const std::vector<Destination> over_input = {
      {session.model().outputs()[0].name, writable(test.inputs[0])}};
  session.run(test.feed(), over_input);
  EXPECT_EQ(test.inputs[0].values<float>()[199], x.values<float>()[199 * 200]);
  session.run(test.feed(), over_input);
  EXPECT_TRUE(same(test.inputs[0], x));
}

TEST_P(CallersMemory, ASubmittedInputMayBeChangedAtOnce) {
  constexpr int64_t kLength = 500'000;
  Session session(doubler(), options());
  std::vector<float> x(kLength);
  std::vector<PendingOutputs> runs;
  for (int i = 0; i < 4; ++i) {
    std::ranges::fill(x, static_cast<float>(i));
    runs.push_back(session.submit({{"x", TensorView(x.data(), {kLength})}}));
    x.back() = -1;
  }
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(same(runs[i].get()["y"], filled({kLength}, 2 * i)));
}

TEST(LargeCopies, AViewIsCopiedInPartsToTheSameElements) {
  constexpr int64_t kRows = 701;
  constexpr int64_t kColumns = 997;
  const Tensor whole = counting({kRows, kColumns + 3});
  EXPECT_TRUE(identical(Tensor(TensorView(whole)), whole));
  // The rows are reversed, and padded.
  const float* last_row = &whole.values<float>()[(kRows - 1) * (kColumns + 3)];
  const Tensor copy(TensorView(last_row, {1, kRows, kColumns}, {0, -4 * (kColumns + 3), 4}));
  int64_t position = 0;
  EXPECT_TRUE(std::ranges::all_of(copy.values<float>(), [&](float x) {
    const int64_t row = kRows - 1 - position / kColumns;
    return x == static_cast<float>(row * (kColumns + 3) + position++ % kColumns);
  }));
}

}  // namespace
}  // namespace ocellus::testing
