#include "server/api/answer_parts.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>

#include "engine/text/utf8.h"

namespace bramble {
namespace {

// A float widens exactly, and a double prints with enough digits, so a logprob reads back to the same bits.
Json token_json(std::string_view piece, float logprob) {
  return {{"token", repair_utf8(piece)},
          {"logprob", logprob},
          {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
}

void add_timings(Json& timings, const std::string& prefix, size_t count, const Phase& phase) {
  const double rate = phase.tokens_per_second();
  timings[prefix + "_n"] = count;
  timings[prefix + "_ms"] = phase.seconds * 1000;
  timings[prefix + "_per_token_ms"] = rate > 0 ? 1000 / rate : 0.0;
  timings[prefix + "_per_second"] = rate;
}

}  // namespace

std::string fresh_id(std::string_view prefix) {
  std::random_device device;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, device(), device(), device());
}

std::string utc_time(int64_t unix_seconds) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(unix_seconds));
}

std::optional<Json> whole_arguments(const std::string& text) {
  Json arguments = Json::parse(text, nullptr, false);
  return arguments.is_object() ? std::optional<Json>(std::in_place, std::move(arguments)) : std::nullopt;
}

Json logprob_json(const ReplyToken& step, const Tokenizer& tokenizer) {
  const Logprobs& logprobs = step.logprobs.value();
  Json entry = token_json(tokenizer.piece(step.token), logprobs.chosen);
  Json& top = entry["top_logprobs"] = Json::array();
  for (const auto& [token, logprob] : logprobs.top) {
    top.push_back(token_json(tokenizer.piece(token), logprob));
  }
  return printed(entry);
}

Json timings_json(const Finish& finish) {
  Json timings{{"cache_n", finish.cached_tokens}};
  add_timings(timings, "prompt", finish.prefill.tokens, finish.prefill);
  add_timings(timings, "predicted", finish.completion_tokens, finish.decode);
  timings["draft_n"] = finish.drafted_tokens;
  timings["draft_n_accepted"] = finish.accepted_tokens;
  return timings;
}

}  // namespace bramble
