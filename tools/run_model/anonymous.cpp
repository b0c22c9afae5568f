#include "tools/run_model/anonymous.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "graph/base/system/environment.h"

namespace ocellus::cli {
namespace {

constexpr std::string_view kSlashes = "/\\";
constexpr std::string_view kQuoteMarks = "'\"`";
constexpr std::string_view kWordBreaks = " \t\r\n'\"`()[]=,;";
/// A known folder first becomes this, so that the rest of its path goes with it.
constexpr const char* kSomeFolder = "/folder";

bool is_name_character(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

/// Whatever its case, and wherever it is no part of a longer run of letters and digits.
void replace_word(std::string& text, std::string_view word, std::string_view stand_in) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  for (size_t at = 0; at + word.size() <= text.size(); ++at) {
    const size_t end = at + word.size();
    if (!std::ranges::equal(std::string_view(text).substr(at, word.size()), word, {}, lower, lower))
      continue;
    if ((at > 0 && is_name_character(text[at - 1])) || is_name_character(text[end])) continue;
    text.replace(at, word.size(), stand_in);
    at += stand_in.size() - 1;
  }
}

size_t end_of_word(std::string_view text, size_t start) {
  return std::min(text.find_first_of(kWordBreaks, start), text.size());
}

/// Not "AMD/ATI" or "6700/6700", and not an operator in a line of source.
bool looks_like_path(std::string_view word) {
  const size_t slash = word.find_first_of(kSlashes);
  if (slash == std::string_view::npos || std::ranges::none_of(word, is_name_character))
    return false;
  return slash == 0 || !std::ranges::all_of(word.substr(0, slash), is_name_character) ||
         !std::ranges::all_of(word.substr(slash + 1), is_name_character);
}

/// A path may have spaces. It runs to its closing quote, or else takes in each later word of its
/// clause that has a slash.
size_t end_of_path(std::string_view text, size_t start) {
  text = text.substr(0, text.find('\n', start));
  if (start > 0 && kQuoteMarks.find(text[start - 1]) != std::string_view::npos) {
    const size_t closing = text.find_first_of(kQuoteMarks, start);
    if (closing != std::string_view::npos) return closing;
  }
  text = text.substr(0, text.find(": ", start));
  size_t end = end_of_word(text, text.find_last_of(kSlashes));
  // The line and the column of a compiler's message stay.
  for (size_t colon = 0; (colon = text.rfind(':', end - 1)) != std::string_view::npos;
       end = colon) {
    if (colon < start || text.find_first_not_of("0123456789", colon + 1) < end) break;
  }
  return end;
}

std::string without_paths(std::string_view text) {
  std::string rest;
  for (size_t at = 0; at < text.size();) {
    const std::string_view word = text.substr(at, std::max(end_of_word(text, at), at + 1) - at);
    const bool is_path = looks_like_path(word);
    rest += is_path ? "<path>" : word;
    at = is_path ? std::max(end_of_path(text, at), at + 1) : at + word.size();
  }
  return rest;
}

}  // namespace

Anonymiser::Anonymiser() {
  const auto add_name = [&](std::string_view name, const char* stand_in) {
    if (!name.empty()) names_.push_back({std::string(name), stand_in});
  };
  const auto add_folder = [&](std::string_view path) {
    path = path.substr(0, path.find_last_not_of(kSlashes) + 1);
    if (path.find_first_of(kSlashes) != std::string_view::npos)
      folders_.push_back({std::string(path), kSomeFolder});
  };
  const os::Identity own = os::identity();
  for (const char* name : {"USER", "LOGNAME", "SUDO_USER"})
    add_name(os::variable(name).value_or(""), "<user>");
  add_name(own.user, "<user>");
  add_folder(own.home);
  for (const std::string& host : {own.host, os::variable("HOSTNAME").value_or("")}) {
    add_name(host, "<host>");
    add_name(host.substr(0, host.find('.')), "<host>");
  }
  std::error_code ignored;
  add_folder(std::filesystem::current_path(ignored).string());
  // Drivers take their folders from many variables.
  for (const std::string& value : os::values_of_all_variables()) add_folder(value);
  for (std::vector<Secret>* secrets : {&folders_, &names_})
    std::ranges::sort(*secrets, std::greater(), [](const Secret& own) { return own.text.size(); });
}

std::string Anonymiser::operator()(std::string text) const {
  for (const auto& [folder, stand_in] : folders_) replace_word(text, folder, stand_in);
  text = without_paths(text);
  for (const auto& [name, stand_in] : names_) replace_word(text, name, stand_in);
  return text;
}

}  // namespace ocellus::cli
