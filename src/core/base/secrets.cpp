#include "core/base/secrets.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/base/text.hpp"

namespace truewatt {
namespace {

using namespace std::string_view_literals;
using WordList = std::initializer_list<std::string_view>;

/// Between a command's arguments, none of which can hold it.
constexpr char kBreak = '\0';
constexpr std::string_view kQuotes = "\"'";
constexpr std::string_view kWordEnds = " \t\r\n;&|\"'`\0"sv;

bool is_among(std::string_view word, WordList words) { return std::ranges::count(words, word) > 0; }
bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_upper_case(char c) { return c >= 'A' && c <= 'Z'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }

/// "--apiKey_2" is "api" and "key".
std::vector<std::string> words_in_name(std::string_view name) {
  std::string spaced;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && is_upper_case(name[i]) && !is_upper_case(name[i - 1])) spaced += ' ';
    spaced += is_alphanumeric(name[i]) && !is_digit(name[i]) ? name[i] : ' ';
  }
  return words_of(lower(spaced));
}

/// Tokens that their issuers start with a fixed prefix, followed by a long random part.
bool has_shape_of_token(std::string_view word) {
  constexpr std::size_t kShortestRandomPart = 16;
  constexpr std::array kPrefixes{"sk-",    "sk_live_",    "sk_test_", "hf_",   "ghp_",     "gho_", "ghu_",
                                 "ghs_",   "github_pat_", "glpat-",   "xox",   "AKIA",     "ASIA", "AIza",
                                 "nvapi-", "gsk_",        "eyJ",      "pypi-", "wandb_v1_"};
  if (std::ranges::none_of(kPrefixes, [&](const char* prefix) { return word.starts_with(prefix); })) return false;
  std::size_t run = 0;
  bool is_mixed = false;
  for (const char c : word) {
    run = is_alphanumeric(c) ? run + 1 : 0;
    is_mixed = run > 0 && (is_mixed || is_digit(c) || is_upper_case(c));
    if (is_mixed && run >= kShortestRandomPart) return true;
  }
  return false;
}

/// Where only the program tells that a password follows.
struct PasswordOption {
  std::string_view program;
  std::string_view option;
};
constexpr auto kPasswordOptions = std::to_array<PasswordOption>({{"curl", "-u"},
                                                                 {"curl", "--user"},
                                                                 {"ipmitool", "-P"},
                                                                 {"curl", "--proxy-user"},
                                                                 {"docker login", "-p"},
                                                                 {"mysql", "-p"},
                                                                 {"mysqldump", "-p"},
                                                                 {"redis-cli", "-a"},
                                                                 {"sshpass", "-p"},
                                                                 {"wandb", "login"},
                                                                 {"wandb", "--relogin"}});

class Masker {
 public:
  explicit Masker(std::string_view text) : text_(text), hidden_(text.size()) {}

  std::string run() && {
    for (std::size_t start = 0; start < text_.size(); ++start) {
      if (!is_in_name(text_[start])) continue;
      std::size_t end = start;
      while (is_in_name(at(end))) ++end;
      if (!hidden_[start]) look_at_name(start, end);
      start = end;
    }
    std::string masked;
    for (std::size_t i = 0; i < text_.size(); ++i) {
      if (!hidden_[i]) masked += text_[i];
      if (hidden_[i] && (i == 0 || !hidden_[i - 1])) masked += "***";
    }
    return masked;
  }

 private:
  [[nodiscard]] char at(std::size_t i) const { return i < text_.size() ? text_[i] : kBreak; }
  [[nodiscard]] std::size_t find(std::string_view any, std::size_t from) const {
    return std::min(text_.find_first_of(any, from), text_.size());
  }
  [[nodiscard]] std::size_t skip(std::string_view any, std::size_t from) const {
    return std::min(text_.find_first_not_of(any, from), text_.size());
  }
  void hide(std::size_t start, std::size_t end) {
    for (std::size_t i = start; i < end; ++i) hidden_[i] = true;
  }

  void look_at_name(std::size_t start, std::size_t end) {
    const std::string_view name = text_.substr(start, end - start);
    if (has_shape_of_token(name)) return hide(start, end);
    if (at(end) == ':') hide_credentials(start, end);
    if (names_secret(name)) hide_value_of(start, end);
    // What is piped to an option that reads a secret is one.
    if (name == "Bearer" || (name == "echo" && reads_secret_from_pipe_)) hide_next_word(end);
    if (name == "hooks.slack.com" && at(end) == '/') hide_value(end + 1);
    for (const PasswordOption& known : kPasswordOptions) {
      if (known.program != program_ || !name.starts_with(known.option)) continue;
      if (name == known.option) at(end) == '=' ? hide_value(end + 1) : hide_next_word(end);
      if (known.option.size() == 2 && name != known.option) hide_value(start + 2);
    }
    if (name == "login" && (previous_ == "docker" || previous_ == "podman")) program_ = "docker login";
    if (std::ranges::count(kPasswordOptions, name, &PasswordOption::program) > 0) program_ = name;
    if (name == "ssh") runs_remotely_ = true;
    previous_ = name;
  }

  /// Of "scheme://user:password@host", or the same without a scheme.
  void hide_credentials(std::size_t start, std::size_t colon) {
    const bool has_scheme = text_.substr(colon).starts_with("://");
    const std::size_t first = has_scheme ? colon + 3 : start;
    constexpr std::size_t kLongestCredentials = 4096;
    std::string_view rest = text_.substr(first, kLongestCredentials);
    rest = rest.substr(0, rest.find_first_of(" \t\r\n\"'\0"sv));
    const std::string_view authority = rest.substr(0, rest.find('/'));
    const std::string_view user = authority.substr(0, authority.find('@'));
    const std::string_view after_colon = user.substr(std::min(user.find(':'), user.size()));
    // A password may hold slashes. On the web, digits after a colon are a port, and an @ may follow in the path.
    const bool is_web = text_.substr(start, colon - start).starts_with("http");
    const bool is_port = is_web && user == authority && after_colon.find_first_not_of(":0123456789]") == user.npos;
    const std::size_t at_sign = (has_scheme && !after_colon.empty() && !is_port ? rest : authority).rfind('@');
    if (at_sign != rest.npos && !rest.substr(at_sign).starts_with("@sha256:")) hide(first, first + at_sign);
  }

  void hide_value_of(std::size_t start, std::size_t end) {
    const std::size_t sign = skip(" ", skip("\\\"']", end));
    if (at(sign) == '=' && is_whole_argument(start)) return hide(sign + 1, find({&kBreak, 1}, sign));
    if (at(sign) == '=') return hide_value(sign > end && at(sign - 1) == ' ' ? skip(" ", sign + 1) : sign + 1);
    // Some programs take a setting's name and its value as two arguments.
    const bool is_setting = start > 0 && at(start - 1) == kBreak && at(end) == kBreak && find("_", start) < end;
    if (at(sign) != ':') return text_[start] == '-' || is_setting ? hide_next_word(end) : void();
    const std::size_t value = skip(" ", sign + 1);
    const bool has_several_words =
        is_among(words_in_name(text_.substr(start, end - start)).back(), {"authorization", "cookie"});
    if (has_several_words && !contains("\\\"'", {text_.data() + value, value < text_.size() ? 1U : 0U}))
      return hide(value, find("\r\n\"'\0"sv, value));
    if (at(value) != '/') hide_value(value);
  }

  /// NAME=VALUE then ends with its argument, blanks and all. Where a shell line is due, it starts that instead.
  [[nodiscard]] bool is_whole_argument(std::size_t start) const {
    if (start == 0 || text_[start - 1] != kBreak) return false;
    const bool follows_c = previous_.size() <= 5 && previous_.starts_with('-') && previous_.ends_with('c');
    return text_[start] == '-' || !(follows_c || previous_ == "--wrap" || runs_remotely_);
  }

  void hide_next_word(std::size_t name_end) {
    const std::size_t gap = skip("\\\"'", name_end);
    const bool is_argument = gap < text_.size() && text_[gap] == kBreak;
    const std::size_t value = is_argument ? gap + 1 : skip(" \t,\\\n", gap);
    const bool is_option = at(value) == '-' && (at(value + 1) == '-' || !is_in_name(at(value + 2)));
    if (value == gap || is_option) return;
    is_argument ? hide(value, find({&kBreak, 1}, value)) : hide_value(value);
  }

  /// Up to its closing quote, or to the end of the shell's word.
  void hide_value(std::size_t start) {
    if (at(start) == '[') return hide(start + 1, find("]\0"sv, start));
    const std::size_t quote = skip("\\$", start);
    const bool is_quoted = quote < text_.size() && contains(kQuotes, text_.substr(quote, 1));
    const std::array<char, 2> closing{at(quote), kBreak};
    const std::string_view ends = is_quoted ? std::string_view(closing.data(), closing.size()) : kWordEnds;
    if (is_quoted) start = quote + 1;
    std::size_t end = find(ends, start);
    const bool quote_is_escaped = is_quoted && quote > 0 && text_[quote - 1] == '\\';
    while (at(end) != kBreak && end > start && text_[end - 1] == '\\' && !quote_is_escaped) end = find(ends, end + 1);
    hide(start, is_quoted ? end : std::min(end, next_setting(start, end)));
    if (is_quoted && at(end) != kBreak && is_alphanumeric(at(end + 1))) hide(end + 1, find(kWordEnds, end + 1));
  }

  /// The comma before the next NAME= in a list of them.
  [[nodiscard]] std::size_t next_setting(std::size_t start, std::size_t end) const {
    for (std::size_t comma = start; comma < end; ++comma) {
      if (text_[comma] == ',' && at(skip("abcdefghijklmnopqrstuvwxyz_", comma + 1)) == '=') return comma;
    }
    return end;
  }

  std::string_view text_;
  std::vector<bool> hidden_;
  std::string_view program_;
  std::string_view previous_;
  bool runs_remotely_ = false;
  bool reads_secret_from_pipe_ = contains(text_, "--password-stdin") || contains(text_, "--with-token");
};

}  // namespace

bool names_secret(std::string_view name) {
  const std::vector<std::string> words = words_in_name(name);
  if (words.empty() || words.front() == "no") return false;
  const std::string& last = words.back();
  const std::string_view before = words.size() > 1 ? std::string_view(words[words.size() - 2]) : "";
  // Language models have tokens, and tables have keys.
  if (is_among(last, {"token", "key"})) {
    return !is_among(before, {"bos",     "eos",     "pad",   "unk",       "sep",   "cls",  "mask",    "stop",   "start",
                              "end",     "first",   "per",   "max",       "min",   "num",  "special", "image",  "sort",
                              "primary", "foreign", "group", "partition", "cache", "text", "label",   "metric", "input",
                              "output",  "public",  "json",  "prompt",    "ssl",   "tls"});
  }
  const auto ends = [&](std::string_view ending) { return last.ends_with(ending); };
  if (std::ranges::any_of(WordList{"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey",
                                   "secretkey", "privatekey", "authkey", "credential", "credentials", "webhook"},
                          ends) ||
      is_among(last, {"pass", "pwd", "pw", "pat", "jwt", "auth", "authorization", "bearer", "cookie", "creds", "sig",
                      "signature", "secrets"}))
    return true;
  if (std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; }) &&
      (ends("key") || (ends("pass") && !ends("bypass"))))
    return true;
  if (is_among(last, {"file", "path", "dir", "stdin", "env", "name", "length", "url", "txt", "json", "yaml", "py"}))
    return false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool is_of_service =
        i > 0 && is_among(words[i - 1], {"api", "access", "auth", "hf", "hub", "github", "gitlab", "wandb"});
    if (is_among(words[i], {"secret", "password"}) ||
        (is_of_service && is_among(words[i], {"key", "keys", "token", "tokens"})))
      return true;
  }
  return false;
}

std::string mask_secrets(std::string_view text) { return Masker(text).run(); }

std::vector<std::string> mask_secrets(const std::vector<std::string>& arguments) {
  std::string all;
  for (const std::string& argument : arguments) all += kBreak + argument;
  std::vector<std::string> masked;
  for (const char c : mask_secrets(all)) c == kBreak ? void(masked.emplace_back()) : masked.back().push_back(c);
  return masked;
}

std::string mask_secrets(std::string text, const std::vector<std::string>& arguments) {
  const std::vector<std::string> masked = mask_secrets(arguments);
  for (std::size_t i = 0; i < std::min(arguments.size(), masked.size()); ++i) {
    const std::string& plain = arguments[i];
    if (plain == masked[i] || plain.find_first_of(kWordEnds) == std::string::npos) continue;
    for (std::size_t at = 0; (at = text.find(plain, at)) != std::string::npos; at += masked[i].size())
      text.replace(at, plain.size(), masked[i]);
  }
  return mask_secrets(text);
}

}  // namespace truewatt
