// One thread reads frames and submits them, and another waits for their results and prints them. So
// transfers overlap kernels, and yet a live camera's result never waits for the next frame.
#include "tools/run_model/stream.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>

#include "graph/base/fail.h"
#include "tools/common/files/tensor_files.h"
#include "tools/run_model/results.h"

namespace ocellus::cli {
namespace {

/// One is uploaded, one computed and one downloaded while the next is read.
constexpr size_t kFramesInFlight = 4;
constexpr size_t kFramesReadAhead = 4;

struct Frame {
  int64_t number = 0;
  std::string file;
  std::optional<Tensor> picture;  ///< Which `inputs` views.
  std::vector<Input> inputs;
  std::optional<PendingOutputs> pending;
  std::string error;  ///< If nothing is pending.
};

/// A frame stays in it until its results are out, since its buffer is in use until then.
class FrameQueue {
 public:
  /// False once the queue is closed.
  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || frames_.size() < kFramesInFlight; });
    return !is_closed_;
  }
  /// Null once the queue is closed and empty.
  Frame* wait_for_front() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !frames_.empty(); });
    return frames_.empty() ? nullptr : &frames_.front();
  }
  void push(Frame frame) {
    change([&] { frames_.push_back(std::move(frame)); });
  }
  void pop() {
    change([&] { frames_.pop_front(); });
  }
  void close() {
    change([&] { is_closed_ = true; });
  }

 private:
  void change(const std::function<void()>& action) {
    const std::lock_guard lock(mutex_);
    action();
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Frame> frames_;
  bool is_closed_ = false;
};

/// However either thread ends, the other must not wait for it.
struct Closer {
  FrameQueue& queue;
  ~Closer() { queue.close(); }
};

std::vector<Input> planes_in(const Stream& stream, const StreamFormat& format,
                             const std::byte* frame) {
  std::vector<Input> planes;
  for (const Shape& shape : plane_shapes(format.pixels, format.size)) {
    planes.push_back({stream.planes.at(planes.size()), TensorView(DataType::U8, frame, shape)});
    frame += element_count(shape);
  }
  return planes;
}

void submit_frames(Session& session, const Job& job, Stream& stream,
                   const std::vector<PinnedBuffer>& buffers, FrameQueue& queue) {
  const Closer closer{queue};
  std::deque<std::future<bool>> reads;
  for (int64_t number = 0; queue.wait_for_room(); ++number) {
    Frame frame{.number = number, .inputs = job.inputs()};
    if (stream.video) {
      std::byte* memory = buffers[number % buffers.size()].data();
      while (reads.size() <= kFramesReadAhead)
        reads.push_back(
            stream.video->read_ahead(buffers[(number + reads.size()) % buffers.size()].data()));
      if (!reads.front().get()) return;
      reads.pop_front();
      for (Input& plane : planes_in(stream, stream.video->format(), memory))
        frame.inputs.push_back(std::move(plane));
      frame.pending = session.submit(frame.inputs);
    } else {
      if (number == std::ssize(stream.pictures)) return;
      frame.file = stream.pictures[number];
      try {
        frame.inputs.push_back(
            {stream.planes[0], frame.picture.emplace(read_tensor_file(frame.file))});
        frame.pending = session.submit(frame.inputs);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::Device) throw;
        frame.error = error.what();
      }
    }
    queue.push(std::move(frame));
  }
}

/// The rate leaves out the first frame, which may wait for the compiler.
class Meter {
 public:
  explicit Meter(std::optional<int64_t> total) : total_(total) {}

  void count_frame() {
    last_ = Clock::now();
    if (frames_++ == 0) first_ = last_;
    if (!is_shown_ || last_ - shown_ < std::chrono::milliseconds(200)) return;
    shown_ = last_;
    fmt::print(stderr, "\r\x1b[K{}", describe());
  }
  void finish() const { fmt::print(stderr, "{}{}\n", is_shown_ ? "\r\x1b[K" : "", describe()); }

 private:
  std::string describe() const {
    const double seconds = std::chrono::duration<double>(last_ - first_).count();
    return fmt::format(
        "{}{} frames{}", frames_, total_ > frames_ ? fmt::format(" of {}", total_.value_or(0)) : "",
        seconds > 0 ? fmt::format(", {:.1f} a second", static_cast<double>(frames_ - 1) / seconds)
                    : "");
  }

  std::optional<int64_t> total_;
  bool is_shown_ = isatty(STDERR_FILENO) != 0 && isatty(STDOUT_FILENO) == 0;
  int64_t frames_ = 0;
  Clock::time_point first_;
  Clock::time_point last_;
  Clock::time_point shown_;
};

/// Gives the number of frames that failed.
int64_t print_results(FrameQueue& queue, ResultWriter& writer, const std::filesystem::path& folder,
                      Meter meter) {
  const Closer closer{queue};
  int64_t failures = 0;
  for (Frame* frame = nullptr; (frame = queue.wait_for_front()) != nullptr; queue.pop()) {
    FrameReport report{frame->number, frame->file, frame->error};
    if (auto& pending = frame->pending) {
      report.result =
          writer.finish(frame->inputs, pending->get(),
                        folder.empty() ? folder : folder / fmt::format("{:06}", frame->number));
    } else {
      ++failures;
    }
    fmt::print("{}", to_json(report));
    if (std::fflush(stdout) != 0) fail(ErrorCode::Io, "cannot write to standard output");
    meter.count_frame();
  }
  meter.finish();
  return failures;
}

}  // namespace

void run_stream(Session& session, Job& job, const RunArguments& arguments) {
  if (!job.stream) return;
  Stream& stream = *job.stream;
  ResultWriter writer(job.model, arguments);
  std::vector<PinnedBuffer> buffers;
  while (stream.video && buffers.size() < kFramesInFlight + kFramesReadAhead)
    buffers.push_back(session.allocate_pinned(stream.video->frame_bytes()));
  const Meter meter(stream.video ? stream.video->frame_count() : std::ssize(stream.pictures));
  FrameQueue queue;
  auto printer = std::async(std::launch::async, [&] {
    return print_results(queue, writer, arguments.output_folder, meter);
  });
  in_context(stream.path, [&] { submit_frames(session, job, stream, buffers, queue); });
  const int64_t failures = printer.get();
  require(failures == 0, "{}: {} of {} pictures failed; their lines say why", stream.path, failures,
          stream.pictures.size());
}

void take_first_frame(Job& job) {
  if (!job.stream) return;
  Stream& stream = *job.stream;
  if (stream.video) {
    std::vector<std::byte> frame(stream.video->frame_bytes());
    in_context(stream.path,
               [&] { require(stream.video->read(frame.data()), "the stream has no frame"); });
    for (const Input& plane : planes_in(stream, stream.video->format(), frame.data()))
      job.tensors.emplace(plane.name, Tensor(std::get<TensorView>(plane.tensor)));
  } else {
    job.tensors.emplace(stream.planes[0], read_tensor_file(stream.pictures[0]));
  }
  job.stream.reset();
}

}  // namespace ocellus::cli
