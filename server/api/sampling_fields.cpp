#include "server/api/sampling_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "server/http/quote.h"

namespace bramble {
namespace {

std::map<Token, float> read_logit_bias(const Field& field) {
  std::map<Token, float> biases;
  for (const auto& [key, bias] : field.object().get_ref<const Json::object_t&>()) {
    Token token = 0;
    const char* end = key.data() + key.size();
    const std::from_chars_result parsed = std::from_chars(key.data(), end, token);
    if (parsed.ec != std::errc() || parsed.ptr != end) {
      field.must_be(fmt::format("keyed by token ids, not {}", quote_briefly(key)));
    }
    if (!bias.is_number()) field.must_be("a map from token ids to numbers");
    biases[token] = field[key].number();
  }
  return biases;
}

// Any 64 bits, signed or not. Clients of other local servers send -1 for a fresh seed.
std::optional<uint64_t> read_seed(const Field& field) {
  if (field.json().is_number_unsigned()) return field.json().get<uint64_t>();
  const int64_t seed = field.integer(std::numeric_limits<int64_t>::min());
  if (seed == -1) return std::nullopt;
  return static_cast<uint64_t>(seed);
}

SamplingSettings read_settings(const Field& body, SamplingSettings settings) {
  settings.temperature = body["temperature"].number_or(settings.temperature);
  settings.top_p = body["top_p"].number_or(settings.top_p);
  settings.min_p = body["min_p"].number_or(settings.min_p);
  settings.frequency_penalty = body["frequency_penalty"].number_or(settings.frequency_penalty);
  settings.presence_penalty = body["presence_penalty"].number_or(settings.presence_penalty);
  settings.repeat_penalty =
      body["repeat_penalty"].number_or(body["repetition_penalty"].number_or(settings.repeat_penalty));
  if (const Field field = body["repeat_last_n"]) {
    settings.repeat_last_n = static_cast<int>(field.integer(-1, std::numeric_limits<int>::max()));
  }
  if (const Field field = body["top_k"]) settings.top_k = std::max<int64_t>(field.integer(-1), 0);
  if (const Field field = body["seed"]) settings.seed = read_seed(field);
  if (const Field field = body["logit_bias"]) settings.logit_bias = read_logit_bias(field);
  validate(settings);
  return settings;
}

std::optional<size_t> read_max_tokens(const Field& options, int64_t least, std::optional<size_t> fallback) {
  for (const char* key : {"max_completion_tokens", "max_output_tokens", "max_tokens", "n_predict"}) {
    const Field field = options[key];
    if (!field) continue;
    if (field.json() == -1) return std::nullopt;
    return field.integer(least);
  }
  return fallback;
}

}  // namespace

std::vector<std::string> read_stops(const Field& field) {
  if (!field) return {};
  if (!field.json().is_string() && !field.json().is_array()) field.must_be("a string or an array of strings");
  std::vector<std::string> stops;
  for (const Field& stop : field.json().is_array() ? field.items(max_stop_strings) : std::vector{field}) {
    if (!stop.string().empty()) stops.push_back(stop.string());
  }
  return stops;
}

std::vector<Token> read_token_ids(const Field& field) {
  std::vector<Token> tokens;
  for (const Field& token : field.items_or_none()) {
    tokens.push_back(static_cast<Token>(token.integer(0, std::numeric_limits<Token>::max())));
  }
  return tokens;
}

void read_logprobs_fields(const Field& body, Request& request) {
  request.logprobs = body["logprobs"].boolean_or(false);
  if (const Field top = body["top_logprobs"]) {
    request.top_logprobs = top.integer(0, max_top_logprobs);
    if (request.top_logprobs > 0 && !request.logprobs) top.must_be("0 unless logprobs is true");
  }
}

Request read_sampling_fields(const Field& options, const ParsedRequest& parsed, int64_t least_tokens) {
  SamplingSettings defaults = advised_settings(parsed.defaults.sampling, parsed.model.sampling);
  defaults.seed = parsed.defaults.seed;
  Request request;
  request.sampling = read_settings(options, std::move(defaults));
  request.max_tokens = read_max_tokens(options, least_tokens, parsed.defaults.max_tokens);
  request.stop = read_stops(options["stop"]);
  request.ignore_eos = options["ignore_eos"].boolean_or(request.ignore_eos);
  request.cache_prompt = options["cache_prompt"].boolean_or(request.cache_prompt);
  if (const Field salt = parsed.body["cache_salt"]) {
    if (salt.string().size() > max_cache_salt_bytes) {
      salt.must_be(fmt::format("at most {} bytes", max_cache_salt_bytes));
    }
    request.cache_salt = salt.string();
  }
  return request;
}

}  // namespace bramble
