// Compiler processes, with a driver that crashes, hangs or is stopped.
#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "backends/background_work.h"
#include "backends/opencl/driver/machine_code.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/driver/process/pool.h"
#include "backends/opencl/driver/process/wire.h"
#include "graph/base/call_limits.h"
#include "graph/base/system/environment.h"
#include "tests/support/system.h"
#include "tests/support/test_driver.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

struct ScriptedBackground : BackgroundWork {
  void release_device() override { holds_device = false; }
  void take_device() override { holds_device = true; }
  int64_t allowed_processes() override {
    EXPECT_FALSE(holds_device);
    return allowed();
  }

  std::function<int64_t()> allowed;
  bool holds_device = true;
};

class CompilerProcesses : public ::testing::Test {
 protected:
  void SetUp() override { opencl::end_idle_processes(); }
  void TearDown() override { os::set_variable(kFatalCallVariable, std::nullopt); }

  /// Its kernel writes `value`.
  static opencl::ProgramRequest writer(int value) {
    return {fmt::format("__kernel void put(__global int* to) {{ *to = {}; }}", value)};
  }
  static opencl::ProgramRequest endless() { return {kEndlessSource}; }
  void build_endless_within(std::chrono::seconds limit) {
    opencl::Task task = opencl::Context::kBuildTask;
    task.limit = limit;
    context_.run_jobs(task, std::array{opencl::to_wire(endless().source, opencl::Build::Plain)},
                      [](size_t, const std::string&) { return true; });
  }
  int written_by(const cl::Program& program) {
    cl::Kernel kernel(program, "put");
    const cl::Buffer buffer = context_.allocate(sizeof(int));
    kernel.setArg(0, buffer);
    context_.launch(context_.queue(), kernel, {1, 1});
    int value = 0;
    context_.queue().enqueueReadBuffer(buffer, CL_TRUE, 0, sizeof value, &value);
    return value;
  }

  const ScratchFolder folder_;
  const SessionOptions options_{.cache_dir = folder_.path()};
  opencl::Context context_{options_};
};

TEST_F(CompilerProcesses, CompileEachSourceOnceAndNoneThatIsCached) {
  std::vector<size_t> ready;
  const std::array requests = {writer(1), writer(20), writer(1), writer(300)};
  const auto programs = context_.programs_for(requests, [&](const CompileProgress& progress) {
    EXPECT_EQ(context_.counters().programs_compiled, 3);
    EXPECT_EQ(files_in(folder_.path(), ".program").size(), progress.ready);
    EXPECT_EQ(processes_below().empty(), progress.ready == 0);
    ready.push_back(progress.ready);
  });
  EXPECT_EQ(ready, (std::vector<size_t>{0, 1, 2, 3}));
  std::vector<int> values;
  for (const cl::Program& program : programs) values.push_back(written_by(program));
  EXPECT_EQ(values, (std::vector{1, 20, 1, 300}));

  EXPECT_FALSE(context_.cached_programs(std::array{writer(1), writer(2)}));
  opencl::end_idle_processes();
  const std::string log =
      log_of([&] { EXPECT_EQ(written_by(context_.program_for(writer(20))), 20); });
  EXPECT_EQ(log.find("compiler process"), std::string::npos) << log;
  EXPECT_EQ(context_.counters().programs_compiled, 3);
}

TEST_F(CompilerProcesses, OneThatIsIdleServesAnotherSessionAndThenEnds) {
  context_.program_for(writer(1));
  const std::vector<int> first = processes_below();
  opencl::Context(options_).program_for(writer(2));
  EXPECT_EQ(processes_below(), first);
  for (int look = 0; look < 600 && !processes_below().empty(); ++look)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_TRUE(processes_below().empty());
}

TEST_F(CompilerProcesses, OneOutlastsTheThreadThatStartedIt) {
  std::thread([&] { context_.program_for(writer(1)); }).join();
  const std::vector<int> first = processes_below();
  EXPECT_EQ(written_by(context_.program_for(writer(2))), 2);
  EXPECT_EQ(processes_below(), first);
}

TEST_F(CompilerProcesses, ARefusalHasTheCompilersWords) {
  EXPECT_TRUE(fails_with([&] { context_.program_for({"#error the reason\n"}); },
                         {"refused the kernels", "the reason"}));
}

TEST_F(CompilerProcesses, ACrashInACompileIsAnErrorAndTheNextOneWorks) {
  os::set_variable(kFatalCallVariable, "clBuildProgram");
  EXPECT_TRUE(
      fails_with([&] { context_.program_for(writer(1)); }, {kCrashWords, "compiling kernels"}));
  EXPECT_TRUE(processes_below().empty());
  os::set_variable(kFatalCallVariable, std::nullopt);
  EXPECT_EQ(written_by(context_.program_for(writer(1))), 1);
}

TEST_F(CompilerProcesses, ACrashInTheSelfCheckIsAnErrorAndNoVerdict) {
  SessionOptions options = options_;
  options.self_check = SelfCheck::Always;
  options.schedule = Schedule::Cpu;
  os::set_variable(kFatalCallVariable, "clEnqueueNDRangeKernel");
  EXPECT_TRUE(fails_with([&] { single_node("Neg", {filled({2}, 1)}).run(options); },
                         {kCrashWords, "checking kernels"}));
  EXPECT_TRUE(files_in(folder_.path(), ".probe").empty());
}

TEST_F(CompilerProcesses, ACrashInAProbeIsAnErrorAndAPassIsKnownWithoutAProcess) {
  const bool is_cpu = context_.device().info.kind == DeviceKind::Cpu;
  SessionOptions options = options_;
  // A CPU in a GPU's style is probed for the portable product of bytes.
  if (is_cpu) options.schedule = Schedule::Gpu;
  const auto form = [&] { return opencl::find_target(context_, options, true).device.dots.form; };
  if (opencl::Context other({.cache_dir = ""});
      opencl::find_target(other, options, true).device.dots.form == opencl::ByteDots::None)
    GTEST_SKIP() << "needs a product of bytes to probe for";
  opencl::end_idle_processes();
  os::set_variable(kFatalCallVariable, "clEnqueueNDRangeKernel");
  EXPECT_TRUE(fails_with(form, {kCrashWords, "probing the device"}));
  os::set_variable(kFatalCallVariable, std::nullopt);
  EXPECT_NE(form(), opencl::ByteDots::None);
  EXPECT_EQ(context_.counters().programs_compiled, 0);
  opencl::end_idle_processes();
  EXPECT_NE(form(), opencl::ByteDots::None);
  opencl::Context without_cache({.cache_dir = ""});
  EXPECT_EQ(opencl::find_target(without_cache, options, true).device.dots.form, form());
  EXPECT_TRUE(processes_below().empty());
}

TEST_F(CompilerProcesses, AHangIsAnError) {
  EXPECT_TRUE(fails_with([&] { build_endless_within(std::chrono::seconds(1)); }, {"hung for 1 s"}));
  EXPECT_TRUE(processes_below().empty());
}

TEST_F(CompilerProcesses, OneThatIsKilledIsAnErrorEvenIfSigchldIsIgnored) {
#ifdef SIGCHLD
  const auto earlier = std::signal(SIGCHLD, SIG_IGN);
  const std::shared_ptr<void> restorer(nullptr, [=](void*) { std::signal(SIGCHLD, earlier); });
#endif
  context_.program_for(writer(1));
  const CallLimits killer(0, [worker = processes_below().back(), looks = 0]() mutable {
    if (++looks == 10) kill_process(worker);
    return false;
  });
  EXPECT_TRUE(fails_with([&] { context_.program_for(endless()); },
                         {kIsWindows ? "exited with status 1" : "was killed"}));
  EXPECT_TRUE(processes_below().empty());
}

TEST_F(CompilerProcesses, AStoppedCallKeepsWhatIsFinishedAndLeavesNoProcess) {
  opencl::ProgramRequest larger = writer(7);
  larger.source += std::string(1000, '\n');
  {
    const CallLimits limits(1, [&] { return !files_in(folder_.path(), ".program").empty(); });
    EXPECT_THROW(context_.programs_for(std::array{endless(), larger}, {}), Stopped);
  }
  EXPECT_TRUE(processes_below().empty());
  const auto cached = context_.cached_programs({&larger, 1});
  EXPECT_TRUE(cached && written_by(cached->at(0)) == 7);
}

TEST_F(CompilerProcesses, InTheBackgroundTheyPauseAndGoOn) {
  ScriptedBackground background;
  int looks = 0;
  bool was_paused = false;
  background.allowed = [&] {
    if (++looks <= 3) {
      EXPECT_TRUE(processes_below().empty());
      return 0;
    }
    was_paused = was_paused || is_any_process_paused();
    return looks == 4 || was_paused ? 1 : 0;
  };
  EXPECT_EQ(written_by(context_.program_for(writer(5))), 5);
  EXPECT_TRUE(was_paused);
  EXPECT_TRUE(background.holds_device);
}

TEST_F(CompilerProcesses, APauseIsNoHangAndAPausedOneCanBeEnded) {
  ScriptedBackground background;
  int looks = 0;
  background.allowed = [&] { return looks++ == 0 ? 1 : 0; };
  const auto start = std::chrono::steady_clock::now();
  const CallLimits limits(0, [&] {
    return std::chrono::steady_clock::now() - start > std::chrono::milliseconds(2500) &&
           is_any_process_paused();
  });
  EXPECT_THROW(build_endless_within(std::chrono::seconds(2)), Stopped);
  EXPECT_TRUE(processes_below().empty());
  EXPECT_TRUE(background.holds_device);
}

TEST_F(CompilerProcesses, TheCallerCompilesForADeviceThatTheyCannotFind) {
  int compiled_here = 0;
  driver.edit_source = [&](std::string&) { ++compiled_here; };
  EXPECT_EQ(written_by(context_.program_for(writer(9))), 9);
  driver.edit_source = {};
  EXPECT_EQ(compiled_here, 1);
  EXPECT_EQ(files_in(folder_.path(), ".program").size(), 1U);
  EXPECT_TRUE(processes_below().empty());
}

TEST(PoclBinary, LosesItsBitcodeOnlyIfEveryKernelHasMachineCode) {
  const auto binary = [](std::uint32_t kernels, char last, const std::vector<std::string>& files) {
    std::string bytes =
        std::string("poclbin\0", 8) +
        opencl::to_wire(std::uint64_t{7}, std::uint32_t{9}, kernels, std::uint64_t{0},
                        static_cast<std::uint32_t>(files.size())) +
        "AB/" + std::string(36, 'C') + last + '\0';
    for (const std::string& name : files) {
      const std::string file = opencl::to_wire(static_cast<std::uint32_t>(name.size())) + name +
                               (name == "/_" ? opencl::to_wire(std::uint32_t{1}) + "_"
                                             : opencl::to_wire(std::uint32_t{4}) + "data");
      bytes += opencl::to_wire(std::uint64_t{file.size()}) + file;
    }
    return bytes + "/k/0-0-0/k.so";
  };
  const std::string whole = binary(1, 'D', {"/other", "/program.bc"});
  EXPECT_EQ(opencl::without_bitcode(whole), binary(1, 'Z', {"/other", "/_"}));
  EXPECT_EQ(opencl::without_bitcode(binary(2, 'D', {"/program.bc"})), "");
  for (size_t size = 0; size + 5 < whole.size(); ++size)
    EXPECT_EQ(opencl::without_bitcode(whole.substr(0, size)), "") << size;
}

TEST(AssemblersCache, GivesTheCodeOfJustThatText) {
  const ScratchFolder folder;
  const auto store = [&](const std::string& name, const std::string& ptx, const std::string& code,
                         size_t lost = 0) {
    const std::string key = "Jul  7 2026HOST64sm_90" + ptx + '\0' + " -pic=false";
    const std::string entry = opencl::to_wire(std::uint32_t{65}, std::uint64_t{key.size()},
                                              std::uint64_t{code.size()}, std::uint64_t{0}) +
                              key + code;
    folder.write(name, entry.substr(0, entry.size() - lost));
  };
  store("longer", ".entry a .entry b", "\177ELF of both");
  store("whole", ".entry a", "\177ELF of a");
  store("cut", ".entry c", "\177ELF of c", 1);
  store("text", ".entry d", "not machine code");
  EXPECT_EQ(opencl::find_assembled(folder.path(), std::string(".entry a\0\0", 10)), "\177ELF of a");
  EXPECT_EQ(opencl::find_assembled(folder.path(), ".entry c"), "");
  EXPECT_EQ(opencl::find_assembled(folder.path(), ".entry d"), "");
}

}  // namespace
}  // namespace ocellus::testing
