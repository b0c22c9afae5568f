#include "backends/opencl/driver/process/worker.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/driver/machine_code.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/driver/process/wire.h"
#include "graph/base/fail.h"
#include "graph/base/system/worker_process.h"

namespace ocellus::opencl {
namespace {

class JobServer {
 public:
  JobServer(std::span<const Task* const> tasks, std::filesystem::path assembler_folder)
      : tasks_(tasks), assembler_folder_(std::move(assembler_folder)) {}

  ReplyMessage answer(const JobMessage& job) {
    ReplyMessage reply{.outcome = ReplyMessage::Outcome::Declined};
    try {
      if (!lasting_) open_device(job.device);
      reply.outcome = ReplyMessage::Outcome::Failed;
      reply.text = run(job, reply.log);
      reply.outcome = ReplyMessage::Outcome::Done;
    } catch (const std::exception& failure) {
      reply.text = failure.what();
      if (const auto* error = dynamic_cast<const Error*>(&failure)) reply.code = error->code();
      if (const auto* error = dynamic_cast<const DriverError*>(&failure))
        reply.status = error->status;
    }
    set_log_sink([](LogLevel, std::string_view) {}, LogLevel::Warning);
    return reply;
  }

 private:
  void open_device(const DeviceAddress& address) {
    const std::optional<Device> device = find_device_at(address);
    if (!device) fail(ErrorCode::Device, "it does not find the session's device");
    lasting_ =
        std::make_unique<Context>(*device, SessionOptions{.cache_dir = ""}, assembler_folder_);
    if (!assembler_folder_.empty() && !runs_assembled_code(*lasting_)) assembler_folder_.clear();
  }

  std::string run(const JobMessage& job, decltype(ReplyMessage::log)& log) {
    Context context(lasting_->device(),
                    {.cache_dir = "", .schedule = job.schedule, .max_launch_ms = job.max_launch_ms},
                    assembler_folder_);
    set_log_sink([&](LogLevel level, std::string_view message) {
      const std::lock_guard lock(log_mutex_);
      log.emplace_back(level, message);
    });
    const auto task = std::ranges::find(tasks_, job.task, &Task::activity);
    if (task == tasks_.end()) throw std::logic_error("no task is called " + job.task);
    return (*task)->run(context, job.input);
  }

  std::span<const Task* const> tasks_;
  std::filesystem::path assembler_folder_;
  /// It keeps the driver's context, and with it what the driver's compiler has loaded.
  std::unique_ptr<Context> lasting_;
  std::mutex log_mutex_;
};

}  // namespace

void serve_jobs(std::span<char* const> arguments, std::span<const Task* const> tasks) {
  const Quirks quirks = quirks_of({.platform = arguments[3]});
  const auto [jobs, folder] =
      os::become_worker(arguments, build_hash(), !quirks.setup.assembler_folder_variable.empty());
  if (!folder.empty()) redirect_assembler_cache(quirks, folder);
  set_log_sink([](LogLevel, std::string_view) {}, LogLevel::Warning);
  JobServer server(tasks, folder);
  while (const std::optional<std::string> bytes = jobs->await()) {
    JobMessage job;
    from_wire(*bytes, job);
    jobs->send(to_wire(server.answer(job)));
  }
  std::_Exit(0);
}

}  // namespace ocellus::opencl
