#include "graph/planner/inspect/inspector.h"

#include "graph/base/files.h"
#include "graph/base/system/environment.h"
#include "graph/planner/inspect/program_text.h"

namespace ocellus {
namespace {

/// Making a folder is atomic, so threads and processes that share `parent` each get their own.
std::filesystem::path make_numbered_folder(const std::filesystem::path& parent) {
  std::error_code error;
  std::filesystem::create_directories(parent, error);
  for (int number = 0; !error; ++number) {
    std::filesystem::path folder = parent / fmt::format("program_{:03}", number);
    if (std::filesystem::create_directory(folder, error)) return folder;
  }
  fail(ErrorCode::Io, "OCELLUS_DUMP_IR: {}: {}", parent.string(), error.message());
}

}  // namespace

Inspector::Inspector() {
  if (os::variable("OCELLUS_VERIFY_IR") == "1") verifier_.emplace();
  if (const std::string parent = os::variable("OCELLUS_DUMP_IR").value_or(""); !parent.empty())
    folder_ = make_numbered_folder(parent);
}

template <class Subject>
void Inspector::inspect(std::string_view pass, const Subject& subject) {
  // The dump comes first, so that it shows a program which the verifier refuses.
  if (!folder_.empty()) {
    const std::filesystem::path file = folder_ / fmt::format("{:02}_{}.txt", passes_++, pass);
    const std::string text = to_text(subject);
    in_context(file.string(), [&] { write_atomically(file, {bytes_of(text)}); });
  }
  if (verifier_) {
    ensure_at([&] { return fmt::format("the program is malformed after {}", pass); },
              [&] { verifier_->check(subject); });
  }
}

void Inspector::after(std::string_view pass, const Program& program) { inspect(pass, program); }
void Inspector::after(std::string_view pass, const Plan& plan) { inspect(pass, plan); }

}  // namespace ocellus
