#include "runtime/media/sources/addresses.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <vector>

#include "graph/base/fail.h"

namespace ocellus::media {
namespace {

constexpr std::string_view kSchemeEnd = "://";
constexpr size_t kNowhere = std::string_view::npos;

/// "camera.local:554" or "[::1]".
bool is_host_and_port(std::string_view text) {
  const bool is_bracketed = text.starts_with('[');
  const size_t end = is_bracketed ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  const std::string_view marks = is_bracketed ? "[]:.%" : ".-_";
  const auto is_allowed = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || marks.find(static_cast<char>(letter)) != kNowhere;
  };
  const std::string_view port = text.substr(end);
  return end > 0 && std::ranges::all_of(text.substr(0, end), is_allowed) &&
         (port.empty() || (port[0] == ':' && port.find_first_not_of("0123456789", 1) == kNowhere));
}

/// Of what follows "://", the part that a client takes for the host and port.
std::string_view host_in(std::string_view rest) {
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  return authority.substr(authority.rfind('@') + 1);
}

/// Empty if that part could be a piece of a password, as in "user:12/34@camera".
std::string_view shown_host_in(std::string_view rest) {
  const std::string_view host = host_in(rest);
  const bool has_later_at = rest.find('@', rest.find_first_of("/?#")) != kNowhere;
  return is_host_and_port(host) && !has_later_at ? host : rest.substr(0, 0);
}

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

/// The runs of letters and digits.
std::vector<std::string> tokens_in(std::string_view text) {
  std::vector<std::string> tokens(1);
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0 || letter >= 0x80) {
      tokens.back() += static_cast<char>(letter);
    } else {
      tokens.emplace_back();
    }
  }
  std::erase(tokens, "");
  return tokens;
}

}  // namespace

bool is_address(std::string_view text) { return text.find(kSchemeEnd) != kNowhere; }

std::string masked_after_scheme(std::string_view rest) {
  const std::string host(shown_host_in(rest));
  return host == rest ? host : host.empty() ? "***" : host + "/***";
}

std::string masked_address(std::string_view address) {
  const size_t end = address.find(kSchemeEnd);
  const std::string_view scheme = address.substr(0, end);
  if (!std::ranges::all_of(scheme, [](unsigned char letter) { return std::isalnum(letter) != 0; }))
    return "***";
  return fmt::format("{}://{}", scheme,
                     masked_after_scheme(address.substr(end + kSchemeEnd.size())));
}

std::string checked_address(const std::string& address) {
  const size_t end = address.find(kSchemeEnd);
  std::string scheme = address.substr(0, end);
  for (char& c : scheme) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (scheme != "rtsp" && scheme != "rtsps" && scheme != "http" && scheme != "https") {
    fail(ErrorCode::Unsupported,
         "only addresses that start with rtsp://, rtsps://, http:// or https:// are read");
  }
  const std::string_view rest = std::string_view(address).substr(end + kSchemeEnd.size());
  if (!is_host_and_port(host_in(rest))) {
    fail(ErrorCode::InvalidInput,
         "the address has no valid host; in a password, write / as %2F, ? as %3F and # as %23");
  }
  if (std::ranges::any_of(rest, [](unsigned char letter) { return letter < ' '; }))
    fail(ErrorCode::InvalidInput, "the address has a line break or another control character");
  return scheme + address.substr(end);
}

std::string without_secrets(std::string_view message, std::string_view address) {
  std::string hidden(address.substr(address.find(kSchemeEnd) + kSchemeEnd.size()));
  const std::string_view host = shown_host_in(hidden);
  hidden.erase(host.data() - hidden.data(), host.size());
  const std::vector<std::string> secrets = tokens_in(hidden + " " + percent_decoded(hidden));
  const auto is_echo = [&](std::string_view word) {
    // A shorter one is in many words by chance.
    constexpr size_t kLeastDistinct = 4;
    const std::vector<std::string> own = tokens_in(word);
    return is_address(word) || word.find('@') != kNowhere ||
           std::ranges::any_of(secrets, [&](const std::string& secret) {
             return secret.size() >= kLeastDistinct ? word.find(secret) != kNowhere
                                                    : std::ranges::count(own, secret) > 0;
           });
  };
  std::string shown;
  for (size_t start = 0; start < message.size();) {
    const std::string_view word = message.substr(start, message.find(' ', start) - start);
    if (start > 0) shown += ' ';
    shown += is_echo(word) ? "***" : word;
    start += word.size() + 1;
  }
  return shown;
}

}  // namespace ocellus::media
