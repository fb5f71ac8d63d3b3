#include "server/api/openai/refusals.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "server/api/api_error.h"

namespace bramble::openai {
namespace {

constexpr auto common_refusals = std::to_array<Refusal>({
    // OpenAI's
    {"modalities", R"([["text"], []])"},
    {"audio"},
    {"web_search_options"},
    {"moderation"},
    {"functions", "[[]]"},
    {"function_call", R"(["none"])"},
    {"best_of", "[1]"},
    // llama-server's
    {"grammar", R"([""])"},
    {"json_schema"},
    {"typical_p", "[1]"},
    {"tfs_z", "[1]"},
    {"top_n_sigma", "[-1, 0]"},
    {"mirostat", "[0]"},
    {"dynatemp_range", "[0]"},
    {"dry_multiplier", "[0]"},
    {"xtc_probability", "[0]"},
    {"samplers"},
    {"n_probs", "[0]"},
    {"lora", "[[]]"},
    // vLLM's
    {"min_tokens", "[0]"},
    {"stop_token_ids", "[[]]"},
    {"include_stop_str_in_output", "[false]"},
    {"skip_special_tokens", "[true]"},
    {"structured_outputs"},
    {"guided_json"},
    {"guided_regex"},
    {"guided_choice"},
    {"guided_grammar"},
    {"bad_words", "[[]]"},
    {"allowed_token_ids"},
    {"use_beam_search", "[false]"},
    {"prompt_logprobs"},
    {"truncate_prompt_tokens"},
    {"chat_template"},
    {"documents", "[[]]"},
    {"thinking_token_budget"},
    // OpenRouter's
    {"top_a", "[0]"},
    // Qwen's
    {"thinking_budget"},
});

void apply(const Refusal& refusal, const Field& body) {
  const Field field = body[refusal.field];
  if (!field) return;
  const Json harmless = parse_json(refusal.harmless);
  if (std::find(harmless.begin(), harmless.end(), field.json()) != harmless.end()) return;
  throw unsupported(field.name(),
                    harmless.empty() || harmless.front().empty()
                        ? fmt::format("the field {}", field.name())
                        : fmt::format("{} other than {}", field.name(), print_json(harmless.front())));
}

}  // namespace

void refuse_unsupported(const Field& body, std::initializer_list<Refusal> own, std::string_view ignored) {
  for (const Refusal& refusal : common_refusals) {
    if (refusal.field != ignored) apply(refusal, body);
  }
  for (const Refusal& refusal : own) apply(refusal, body);
}

}  // namespace bramble::openai
