#include "server/settings/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <iterator>
#include <ranges>
#include <sstream>
#include <stdexcept>

#include "engine/cluster/worker.h"
#include "engine/io/letter_case.h"
#include "engine/io/parsing.h"
#include "server/settings/text_file.h"

namespace bramble {
namespace {

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) + 1 - first);
}

[[noreturn]] void reject(std::string_view text, std::string_view expected) {
  throw std::invalid_argument(fmt::format("expected {}, found {}", expected, quote(text)));
}

template <typename Number>
Number parse_in_range(std::string_view text, Number min, Number max, std::string_view kind) {
  const std::string_view digits = trim(text);
  Number value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  const bool in_range = value >= min && value <= max;  // false for NaN
  if (error != std::errc() || end != digits.data() + digits.size() || !in_range) {
    reject(text, fmt::format("{} from {} to {}", kind, min, max));
  }
  return value;
}

std::vector<std::string> split_list(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream words(spaced);
  return {std::istream_iterator<std::string>(words), {}};
}

std::string parse_origin(std::string_view word) {
  constexpr std::string_view expected = "an origin such as http://localhost:3000, with no path, or *";
  const size_t scheme_size = word.find("://");
  if (scheme_size == 0 || scheme_size == std::string_view::npos) reject(word, expected);
  const std::string_view scheme = word.substr(0, scheme_size);
  std::string_view authority = word.substr(scheme_size + 3);
  if (authority.ends_with('/')) authority.remove_suffix(1);
  if (authority.find_first_of("/*?#@") != std::string_view::npos) reject(word, expected);
  if (scheme == "http" && authority.ends_with(":80")) authority.remove_suffix(3);
  if (scheme == "https" && authority.ends_with(":443")) authority.remove_suffix(4);
  return fmt::format("{}://{}", scheme, authority);
}

}  // namespace

uint64_t parse_integer(std::string_view text, uint64_t min, uint64_t max) {
  return parse_in_range(text, min, max, "a whole number");
}

float parse_number(std::string_view text, float min, float max) {
  return parse_in_range(text, min, max, "a number");
}

bool parse_switch(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  reject(text, "true or false");
}

std::string parse_choice(std::string_view text, std::initializer_list<std::string_view> choices) {
  std::string word = lower_case(trim(text));
  if (std::ranges::find(choices, word) == choices.end()) {
    reject(text, fmt::format("one of {}", fmt::join(choices, ", ")));
  }
  return word;
}

GpuChoice parse_gpu(std::string_view text, uint64_t memory_limit) {
  const std::string word = lower_case(trim(text));
  if (word == "auto" || word == "off" || word == "false") return {word == "auto", std::nullopt, memory_limit};
  if (word.empty() || word.size() > 3 || word.find_first_not_of("0123456789") != std::string::npos) {
    reject(text, "off, auto or a GPU's number");
  }
  return {false, std::stoul(word), memory_limit};
}

std::optional<WeightType> parse_quantization(std::string_view text) {
  const std::string name = parse_choice(text, {"q8_0", "q4_0", "f16", "none"});
  for (const WeightTypeInfo& info : weight_types()) {
    if (lower_case(info.name) == name) return info.type;
  }
  return std::nullopt;
}

std::string parse_host(std::string_view text) {
  std::string_view host = trim(text);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const bool has_port = std::ranges::count(host, ':') == 1;
  if (host.empty() || has_port || host.find_first_of("/[] ") != std::string_view::npos) {
    reject(text, "a host name or an IP address, with no port");
  }
  return std::string(host);
}

std::string parse_url(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest.empty()) return "";
  // Not quoted, since these parts may hold a secret.
  if (rest.find_first_of("@?#") != std::string_view::npos) {
    throw std::invalid_argument("expected a URL with no user, password or query");
  }
  std::string scheme = "http";
  if (const size_t size = rest.find("://"); size != std::string_view::npos) {
    scheme = lower_case(rest.substr(0, size));
    rest.remove_prefix(size + 3);
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const bool is_one_word = std::ranges::none_of(rest, [](unsigned char letter) { return letter <= ' '; });
  if ((scheme != "http" && scheme != "https") || rest.empty() || rest.starts_with('/') || !is_one_word) {
    reject(text, "a URL such as http://pi1:8080");
  }
  net::parse_address(rest.substr(0, rest.find('/')), 0);
  return fmt::format("{}://{}", scheme, rest);
}

std::vector<size_t> parse_integers(std::string_view text, uint64_t min, uint64_t max) {
  std::vector<size_t> values;
  for (const std::string& word : split_list(text)) values.push_back(parse_integer(word, min, max));
  if (values.empty()) reject(text, "one or more numbers");
  return values;
}

std::vector<std::string> parse_paths(std::string_view text) {
  std::vector<std::string> paths;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view path = trim(std::string_view(part.begin(), part.end()));
    if (!path.empty()) paths.push_back(parse_path(path));
  }
  return paths;
}

std::vector<net::Address> parse_workers(std::string_view text) {
  std::vector<net::Address> workers;
  for (const std::string& word : split_list(text)) {
    net::Address address = net::parse_address(word, default_worker_port);
    if (address.port == 0) reject(word, "a port from 1 to 65535");
    if (std::ranges::find(workers, address) != workers.end()) {
      throw std::invalid_argument(fmt::format("{} is listed twice", net::to_string(address)));
    }
    workers.push_back(std::move(address));
  }
  return workers;
}

std::vector<double> parse_shares(std::string_view text) {
  std::vector<double> shares;
  for (const std::string& word : split_list(text)) shares.push_back(parse_number(word, 0, 1e6F));
  if (!shares.empty() && std::ranges::max(shares) == 0) reject(text, "at least one share above 0");
  return shares;
}

std::chrono::milliseconds parse_seconds(std::string_view text) {
  return std::chrono::milliseconds(static_cast<int64_t>(1000 * parse_number(text, 0, 86400)));
}

uint64_t parse_size(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "off" || word == "0" || word == "false") return 0;
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  // A number beyond a double's range counts as the nearest one that is allowed.
  if (error == std::errc::result_out_of_range) {
    number = std::clamp(std::strtod(word.c_str(), nullptr), 0.0, 1e6);
  }
  const std::string_view unit = trim(end);
  if (end == word.data() || !(number >= 0 && number <= 1e6) || (unit != "mb" && unit != "gb")) {
    reject(text, "a size such as 500mb or 8gb");
  }
  return static_cast<uint64_t>(number * (unit == "mb" ? 1e6 : 1e9));
}

net::ClusterKey parse_key(std::string_view text) {
  const std::string_view key = trim(text);
  if (key.find_first_of("\r\n") != std::string_view::npos) {
    throw std::invalid_argument("a cluster key is one line, and this has more; 'bramble keygen' makes one");
  }
  return net::ClusterKey(key);
}

net::ClusterKey read_key_file(std::string_view path) try {
  return path.empty() ? net::ClusterKey() : parse_key(read_text_file(parse_path(path), "the key file"));
} catch (const UnreadableFile& error) {
  throw std::invalid_argument(error.what());
}

std::string parse_api_key(std::string_view text) {
  constexpr size_t max_size = 4096;
  const std::string_view key = trim(text);
  if (key.empty()) throw std::invalid_argument("the key is empty");
  // cpp-httplib 0.11 decodes % in headers, so such a key might never match.
  const auto fits_header = [](char letter) { return letter > ' ' && letter <= '~' && letter != '%'; };
  if (key.size() > max_size || !std::ranges::all_of(key, fits_header)) {
    throw std::invalid_argument(fmt::format(
        "a key is one word of up to {} ASCII letters, digits and punctuation, without %", max_size));
  }
  return std::string(key);
}

std::string read_api_key_file(std::string_view path) try {
  return parse_api_key(read_text_file(parse_path(path), "the file"));
} catch (const UnreadableFile& error) {
  throw std::invalid_argument("cannot read the file: " + error.cause());
}

bool mentions_api_key(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
  return letters.find("apikey") != std::string::npos;
}

std::vector<std::string> parse_origins(std::string_view text) {
  std::vector<std::string> origins = parse_words(text);
  for (std::string& origin : origins) {
    if (origin != "*") origin = parse_origin(origin);
  }
  return origins;
}

std::vector<std::string> parse_host_patterns(std::string_view text) {
  std::vector<std::string> patterns = parse_words(text);
  for (std::string& pattern : patterns) {
    if (pattern == "*") continue;
    if (pattern.ends_with('.')) pattern.pop_back();
    const std::string_view name = std::string_view(pattern).substr(pattern.starts_with("*.") ? 2 : 0);
    if (name.empty() ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string_view::npos) {
      reject(pattern, "a name such as llm.example.com or *.example.com, with no scheme or port, or *");
    }
  }
  return patterns;
}

std::vector<std::string> parse_words(std::string_view text) {
  return split_list(lower_case(text));
}

std::filesystem::path parse_path(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);
  const char* home = std::getenv("HOME");
  if (home != nullptr && text.starts_with("~/")) return home + std::string(text.substr(1));
  return text;
}

}  // namespace bramble
