#include "engine/generate/request.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace bramble {
namespace {

void check_range(const char* field, float value, float low, float high) {
  if (value >= low && value <= high) return;
  throw InvalidRequest(field, fmt::format("{} must be from {} to {}, not {}", field, low, high, value));
}

void check_token(const char* field, Token token, size_t vocab_size) {
  if (token >= 0 && static_cast<size_t>(token) < vocab_size) return;
  throw InvalidRequest(field, fmt::format("{} has token {}, but this model's tokens are 0 to {}", field,
                                          token, vocab_size - 1));
}

void check_stops(const std::vector<std::string>& stops) {
  if (stops.size() > max_stop_strings) {
    throw InvalidRequest("stop",
                         fmt::format("stop has {} strings; the limit is {}", stops.size(), max_stop_strings));
  }
  for (const std::string& stop : stops) {
    if (stop.empty() || stop.size() > max_stop_bytes) {
      throw InvalidRequest(
          "stop", fmt::format("a stop string must have 1 to {} bytes, not {}", max_stop_bytes, stop.size()));
    }
  }
}

void set_advised(SamplingSettings& settings, std::string_view name, float value) {
  const auto whole = static_cast<int>(std::fmin(std::fmax(value, -1e9F), 1e9F));
  if (name == "temperature") settings.temperature = value;
  if (name == "top_k") settings.top_k = std::max(whole, 0);
  if (name == "top_p") settings.top_p = value;
  if (name == "min_p") settings.min_p = value;
  if (name == "repeat_penalty") settings.repeat_penalty = value;
  if (name == "repeat_last_n") settings.repeat_last_n = whole;
}

}  // namespace

ContextExceeded::ContextExceeded(size_t tokens, size_t limit, size_t trained_context)
    : InvalidRequest(
          "prompt",
          fmt::format("the prompt has {} tokens, but the maximum context length is {} tokens, reply "
                      "included; shorten the prompt or {}",
                      tokens, limit,
                      limit < trained_context ? "raise --max-seq-len" : "use a model with a longer context")),
      prompt_tokens(tokens),
      context(limit) {}

size_t least_context(const Request& request) {
  return request.prompt.size() + (request.max_tokens == size_t{0} ? 0 : 1);
}

SamplingSettings advised_settings(const SamplingAdvice& advice, SamplingSettings settings) {
  for (const auto& [name, value] : advice) {
    SamplingSettings changed = settings;
    set_advised(changed, name, value);
    try {
      validate(changed);
      settings = changed;
    } catch (const InvalidRequest& error) {
      spdlog::warn("ignoring a sampling setting in the model's files: {}", error.what());
    }
  }
  return settings;
}

void validate(const SamplingSettings& sampling) {
  check_range("temperature", sampling.temperature, 0, 2);
  check_range("top_p", sampling.top_p, 0, 1);
  check_range("min_p", sampling.min_p, 0, 1);
  check_range("frequency_penalty", sampling.frequency_penalty, -2, 2);
  check_range("presence_penalty", sampling.presence_penalty, -2, 2);
  check_range("repeat_penalty", sampling.repeat_penalty, 0.01F, 100);
  if (sampling.repeat_last_n < -1) {
    throw InvalidRequest("repeat_last_n", fmt::format("repeat_last_n must be a count, or -1 for all, not {}",
                                                      sampling.repeat_last_n));
  }
  for (const auto& [token, bias] : sampling.logit_bias) {
    if (bias != -std::numeric_limits<float>::infinity()) check_range("logit_bias", bias, banning_bias, 100);
  }
}

void validate(const Request& request, size_t vocab_size, size_t context, size_t trained_context) {
  validate(request.sampling);
  check_stops(request.stop);
  if (request.grammar && request.ignore_eos) {
    throw InvalidRequest("ignore_eos",
                         "ignore_eos cannot be used with tools or a JSON format, which must end");
  }
  if (request.top_logprobs > max_top_logprobs) {
    throw InvalidRequest("top_logprobs", fmt::format("top_logprobs must be from 0 to {}, not {}",
                                                     max_top_logprobs, request.top_logprobs));
  }
  for (const auto& [token, bias] : request.sampling.logit_bias) check_token("logit_bias", token, vocab_size);

  if (request.prompt.empty()) throw InvalidRequest("prompt", "the prompt has no tokens");
  if (least_context(request) > context) {
    throw ContextExceeded(request.prompt.size(), context, trained_context);
  }
  for (const Token token : request.prompt) check_token("prompt", token, vocab_size);
}

}  // namespace bramble
