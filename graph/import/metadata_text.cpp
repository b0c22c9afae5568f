#include "graph/import/metadata_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "graph/import/metadata_keys.h"

namespace ocellus {
namespace {

/// Takes what follows a backslash in a Python string from `text`, and gives it in JSON's spelling.
std::string take_escape(std::string_view& text) {
  const char kind = text[0];
  text.remove_prefix(1);
  if (kind == '\'') return "'";
  if (kind == 'x') return "\\u00";
  if (kind != 'U' || text.size() < 8) return {'\\', kind};
  unsigned code = 0;
  std::from_chars(text.data(), text.data() + 8, code, 16);
  text.remove_prefix(8);
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  // JSON spells it as a pair of UTF-16 surrogates.
  return fmt::format("\\u{:04x}\\u{:04x}", 0xd800 + (code - 0x10000) / 0x400,
                     0xdc00 + code % 0x400);
}

/// Takes a string from `text`, which starts after its opening `quote`.
std::string take_string(std::string_view& text, char quote) {
  std::string json = "\"";
  while (!text.empty()) {
    const char letter = text[0];
    text.remove_prefix(1);
    if (letter == quote) return json + '"';
    if (letter == '\\' && !text.empty()) {
      json += take_escape(text);
    } else {
      json += letter == '"' ? "\\\"" : std::string(1, letter);
    }
  }
  return json;
}

/// JSON stays as it is.
std::string python_to_json(std::string_view text) {
  constexpr std::string_view kMarks = "{}[](),:'\" \t\r\n";
  std::string json;
  while (!text.empty()) {
    const size_t length = std::clamp<size_t>(text.find_first_of(kMarks), 1, text.size());
    const std::string_view word = text.substr(0, length);
    text.remove_prefix(length);
    if (word == "'" || word == "\"") {
      json += take_string(text, word[0]);
    } else if (word == "(" || word == ")") {
      if (word == ")" && json.ends_with(',')) json.pop_back();
      json += word == "(" ? '[' : ']';
    } else if (text.starts_with(':') && kMarks.find(word[0]) == std::string_view::npos) {
      json += fmt::format("\"{}\"", word);
    } else {
      json += word == "True" ? "true" : word == "False" ? "false" : word == "None" ? "null" : word;
    }
  }
  return json;
}

nlohmann::json parse_literal(std::string_view text) {
  const auto is_shallow = [](int depth, auto, auto&) { return depth <= 2; };
  return nlohmann::json::parse(python_to_json(text), is_shallow, /*allow_exceptions=*/false);
}

}  // namespace

bool take_metadata_dictionary(std::string_view text, Graph& graph) {
  const nlohmann::json all = parse_literal(text);
  if (!all.is_object()) return false;
  for (const auto& [key, value] : all.items()) {
    if (std::ranges::count(kMetadataKeys, key) > 0 && !value.is_null())
      graph.metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return true;
}

RfDetrNotes parse_rf_detr_notes(std::string_view text) {
  RfDetrNotes notes;
  const nlohmann::json all = parse_literal(text);
  if (!all.is_object()) return notes;
  if (const auto found = all.find("resize_antialias"); found != all.end() && found->is_boolean())
    notes.antialias = found->get<bool>();
  const auto names = all.find("class_id_to_name");
  if (names == all.end() || !names->is_object()) return notes;
  for (const auto& [key, name] : names->items()) {
    int64_t number = -1;
    std::from_chars(key.data(), key.data() + key.size(), number);
    if (number >= 0 && name.is_string()) notes.names[number] = name.get<std::string>();
  }
  return notes;
}

std::optional<std::vector<std::string>> parse_class_names(std::string_view text) {
  const nlohmann::json all = parse_literal(text);
  if (!all.is_structured()) return std::nullopt;
  std::vector<std::string> names;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all.is_object() && !all.contains(std::to_string(i))) return std::nullopt;
    const nlohmann::json& name = all.is_object() ? all[std::to_string(i)] : all[i];
    if (!name.is_string() && !name.is_number()) return std::nullopt;
    names.push_back(name.is_string() ? name.get<std::string>() : name.dump());
  }
  return names;
}

}  // namespace ocellus
