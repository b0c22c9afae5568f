// Where inputs come from and outputs go: runs in flight, the caller's memory, and OpenCL's.
#include <ocellus/import.h>
#include <ocellus/opencl.h>

#include <cstring>
#include <deque>
#include <thread>

#include "backends/opencl/driver/device.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST_ON_EACH_BACKEND(Transfers);

TEST_P(Transfers, RunsInFlightKeepTheirOwnResults) {
  std::deque<PendingOutputs> runs;
  {
    Session session(doubler(), options());
    for (int i = 0; i < 9; ++i) runs.push_back(session.submit({{"x", filled({1000 + i % 2}, i)}}));
    session.submit({{"x", filled({1000}, -1)}});  // Dropped unread.
  }
  for (int i = 9; i-- > 0;) EXPECT_TRUE(same(runs[i].get()["y"], filled({1000 + i % 2}, 2 * i)));
  EXPECT_TRUE(fails_with([&] { runs[0].get(); }, {"taken already"}));
}

TEST_P(Transfers, LargeOutputsOutliveLaterRunsAndTheSession) {
  // An input of several pieces, and more outputs than there are pinned blocks.
  constexpr int64_t kLength = 600'001;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  {
    Session session(single_node("Identity", {filled({kLength}, 0)}).model(), options());
    for (unsigned i = 0; i < 10; ++i) {
      inputs.push_back(random_tensor({kLength}, i));
      session.run({{"input0", inputs[0]}});  // Dropped, so that its block is used again.
      outputs.push_back(session.run({{"input0", inputs[i]}})[0]);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(identical(outputs[i], inputs[i])) << i;
}

TEST_P(Transfers, PinnedInputsAndTheCallersOutputsAreUsed) {
  Session session(doubler(), options());
  const PinnedBuffer pinned = session.allocate_pinned(12);
  std::memcpy(pinned.data(), counting({3}).data(), 12);
  const std::vector<Input> inputs = {{"x", TensorView(DataType::F32, pinned.data(), {3})}};
  std::vector<float> own(4, 7);
  EXPECT_EQ(session.run(inputs, {{"y", std::as_writable_bytes(std::span(own))}})["y"].data(),
            own.data());
  EXPECT_EQ(own, (std::vector<float>{0, 2, 4, 7}));
  EXPECT_TRUE(fails_with(
      [&] { session.run(inputs, {{"y", std::as_writable_bytes(std::span(own).first(2))}}); },
      {"needs 12 bytes"}));
}

TEST_P(Transfers, AFedBackOutputCarriesOnUntilTheInputIsGivenAgain) {
  TestGraph test;
  const std::string state = test.input(filled({2}, 0));
  const std::string x = test.input(f32({2}, {1, 10}));
  const std::string sum = test.add("Add", {state, x});
  test.output(sum).output(test.add("Neg", {sum}));
  Session session(test.model(), options());
  session.feed_back(sum, state);
  EXPECT_TRUE(fails_with([&] { session.run({{x, test.inputs[1]}}); }, {"is missing"}));
  session.run(test.feed());
  session.run({{x, test.inputs[1]}});
  const Outputs third = session.run({{x, test.inputs[1]}});
  EXPECT_TRUE(same(third[1], f32({2}, {-3, -30})));
  EXPECT_TRUE(fails_with([&] { third[sum]; }, {"stayed on the device"}));
  EXPECT_TRUE(same(session.run(test.feed())[1], f32({2}, {-1, -10})));
}

TEST(Feedback, TheVoiceDetectorKeepsItsStateOnTheDevice) {
  const char* models = std::getenv("OCELLUS_MODELS");
  if (models == nullptr) GTEST_SKIP() << "OCELLUS_MODELS is not set";
  const Model model = import_model(std::filesystem::path(models) / "onnx/silero_vad_16k.onnx");
  Session by_host(model, on_reference());
  Session resident(model, on_opencl());
  resident.feed_back("stateN", "state");
  const Tensor rate = make_integer_tensor(DataType::I64, {}, {16000});
  Tensor state = filled({2, 1, 128}, 0);
  for (unsigned chunk = 0; chunk < 4; ++chunk) {
    const Tensor sound = random_tensor({1, 576}, chunk);
    std::vector<Input> inputs = {{"input", sound}, {"sr", rate}, {"state", state}};
    const Outputs expected = by_host.run(inputs);
    if (chunk > 0) inputs.pop_back();
    EXPECT_TRUE(near(resident.run(inputs)["output"], expected["output"], 1e-6, 1e-3));
    state = expected["stateN"];
  }
}

class Application : public ::testing::Test {
 protected:
  cl::Buffer buffer_of(const Tensor& tensor) const {
    cl::Buffer buffer(context_, CL_MEM_READ_WRITE, tensor.bytes().size());
    queue_.enqueueWriteBuffer(buffer, CL_TRUE, 0, tensor.bytes().size(), tensor.data());
    return buffer;
  }
  Tensor read(const cl::Buffer& buffer, int64_t count) const {
    const NewTensor result = allocate(DataType::F32, {count});
    queue_.enqueueReadBuffer(buffer, CL_TRUE, 0, 4 * count, result.data);
    return result.tensor;
  }
  SessionOptions on_own_queue() const {
    SessionOptions options = on_opencl();
    options.queue = opencl::use_queue(queue_());
    return options;
  }

  cl::Device device_ = opencl::choose_device("").handle;
  cl::Context context_{device_};
  cl::CommandQueue queue_{context_, device_};
};

TEST_F(Application, ItsBuffersAreInputsAndOutputsWithNoTransfer) {
  Session session(doubler(), on_own_queue());
  const cl::Buffer from = buffer_of(counting({20}));
  const cl::Buffer to = buffer_of(filled({4}, 7));
  // Aligned, misaligned, and with gaps.
  for (const auto& [offset, stride] : {std::pair(16, 1), {1, 1}, {2, 5}}) {
    const DeviceTensor x =
        opencl::wrap(from(), DataType::F32, {3}, size_t{4} * offset, {int64_t{4} * stride});
    session.run({{"x", x}}, {{"y", opencl::wrap(to(), DataType::F32, {3})}});
    EXPECT_TRUE(same(read(to, 4), f32({4}, {2.0 * offset, 2.0 * (offset + stride),
                                            2.0 * (offset + 2 * stride), 7})));
  }
  EXPECT_EQ(session.counters().uploads + session.counters().downloads, 0);
}

TEST_F(Application, ABufferThatIsTooSmallOrForeignIsRefused) {
  const cl::Buffer buffer = buffer_of(counting({4}));
  EXPECT_TRUE(
      fails_with([&] { opencl::wrap(buffer(), DataType::F32, {4}, 4); }, {"needs 16 bytes"}));
  Session session(doubler(), on_opencl());
  EXPECT_TRUE(fails_with([&] { session.run({{"x", opencl::wrap(buffer(), DataType::F32, {4})}}); },
                         {"another OpenCL context"}));
}

TEST_F(Application, OneBufferCannotBeBothReadAndWritten) {
  Session session(doubler(), on_own_queue());
  const cl::Buffer buffer = buffer_of(counting({32}));
  const auto part = [&](size_t offset) {
    return opencl::wrap(buffer(), DataType::F32, {16}, offset);
  };
  EXPECT_TRUE(fails_with([&] { session.run({{"x", part(0)}}, {{"y", part(0)}}); }, {"overlaps"}));
  session.run({{"x", part(0)}}, {{"y", part(64)}});
  EXPECT_EQ(read(buffer, 32).values<float>()[31], 30);
}

TEST_F(Application, NorCanTwoSubBuffersThatOverlap) {
  Session session(doubler(), on_own_queue());
  cl::Buffer whole = buffer_of(counting({4096}));
  const auto part = [&](size_t origin) {
    const cl_buffer_region region = {origin, 8192};
    return opencl::wrap(whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region)(),
                        DataType::F32, {2048});
  };
  EXPECT_TRUE(
      fails_with([&] { session.run({{"x", part(0)}}, {{"y", part(4096)}}); }, {"overlaps"}));
  session.run({{"x", part(0)}}, {{"y", part(8192)}});
  EXPECT_EQ(read(whole, 4096).values<float>()[4095], 2 * 2047);
}

/// Oclgrind reports a kernel that reads a write-only buffer, or writes a read-only one.
TEST_F(Application, SimulatedKernelsRespectABuffersAccess) {
  TestGraph test;
  const std::string sums =
      test.add("CumSum", {test.input(filled({64}, 1)), test.constant(i64({0}))});
  test.output(sums).output(test.add("Softmax", {sums}));
  Session session(test.model(), on_own_queue());
  for (const cl_mem_flags flags : {CL_MEM_WRITE_ONLY, CL_MEM_READ_ONLY}) {
    const cl::Buffer to(context_, flags, 256);
    session.run(test.feed(), {{sums, opencl::wrap(to(), DataType::F32, {64})}});
    EXPECT_EQ(read(to, 64).values<float>()[63], 64);
  }
}

TEST(Threads, EightSessionsShareOneModelAndTwoThreadsOneSession) {
  const Model model = doubler();
  Session shared(model, on_opencl());
  std::vector<std::jthread> threads;
  for (int t = 0; t < 10; ++t) {
    threads.emplace_back([&, t] {
      std::optional<Session> own;
      Session& session = t < 8 ? own.emplace(model, on_opencl()) : shared;
      for (int run = 0; run < 200; ++run)
        ASSERT_TRUE(
            same(session.run({{"x", filled({99}, t * run)}})["y"], filled({99}, 2 * t * run)));
    });
  }
}

TEST(Log, ASinkGetsTheLibrarysMessages) {
  std::string heard;
  set_log_sink([&](LogLevel, std::string_view message) { heard += message; });
  const Session session(doubler(), on_opencl());
  set_log_sink({});
  EXPECT_NE(heard.find(session.device().name), std::string::npos);
}

}  // namespace
}  // namespace ocellus::testing
