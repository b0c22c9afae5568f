#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

namespace ocellus::opencl {

/// Indented lines of OpenCL C.
class Source {
 public:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ');
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  /// Starts a block with `head`, such as a loop's or a function's.
  void open(std::string_view head) {
    line("{}{}{{", head, head.empty() ? "" : " ");
    ++depth_;
  }

  void close() {
    --depth_;
    line("}}");
  }

  /// A macro that lasts until finish().
  template <class Value>
  void define(std::string_view name, const Value& value) {
    macros_ += fmt::format("#define {} {}\n", name, value);
    undefines_ += fmt::format("#undef {}\n", name.substr(0, name.find('(')));
  }

  /// The macros, the lines, and then `kernel_template`, which may use both.
  std::string finish(std::string_view kernel_template = {}) const {
    return fmt::format("{}{}{}{}", macros_, text_, kernel_template, undefines_);
  }

 private:
  std::string macros_;
  std::string text_;
  std::string undefines_;
  std::size_t depth_ = 0;
};

}  // namespace ocellus::opencl
