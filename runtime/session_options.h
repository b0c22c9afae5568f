// A session's options by name. The flags, the C API, Python and the provider take them from here.
#pragma once

#include <ocellus/device.h>

namespace ocellus {

enum class OptionKind : std::uint8_t {
  Plain,
  Path,
  Switch,  ///< Its flag takes no value, and has a negation that starts with --no-.
  Bytes,   ///< Its name ends in _bytes. Its flag lacks that ending, and counts in kFlagBytes.
};

constexpr std::int64_t kFlagBytes = 1 << 20;

struct SessionOption {
  /// How a field of SessionOptions is read from text.
  struct Field {
    OptionKind kind;
    std::string placeholder;  ///< For the value, in a program's help.
    std::function<void(SessionOptions&, std::string_view name, const std::string& text)> read;
  };

  std::string_view name;  ///< That of its field.
  Field field;
  std::string_view help;

  /// "--max-launch-ms" for max_launch_ms.
  std::string flag() const;
  /// Throws, naming the option, unless `text` is one of its values.
  void set(SessionOptions& options, const std::string& text) const {
    field.read(options, name, text);
  }
};

/// A row for each field of SessionOptions that text can give.
const std::vector<SessionOption>& session_options();

/// Throws, listing the names, if no option has this one.
const SessionOption& session_option(std::string_view name);

}  // namespace ocellus
