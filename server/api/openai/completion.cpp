// POST /v1/completions
#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/text/utf8.h"
#include "server/api/openai/choice_presenter.h"
#include "server/api/openai/refusals.h"
#include "server/api/sampling_fields.h"

namespace bramble::openai {
namespace {

constexpr size_t default_completion_tokens = 16;  // OpenAI's

struct RawPrompt {
  std::vector<Token> tokens;
  std::string text;
};

class CompletionPresenter final : public ChoicePresenter {
 public:
  struct Prompt {
    std::string text;
    size_t tokens;
  };

  CompletionPresenter(const ParsedRequest& parsed, std::vector<Prompt> prompts)
      : ChoicePresenter(parsed, {"cmpl-", "text_completion", "text_completion"}),
        prompts_(std::move(prompts)),
        echoes_(parsed.body["echo"].boolean_or(false)) {}

  void add_to_prompt(const PromptToken& token) override { scored_.push_back(token); }

  void finish(const Finish& finish) override {
    ChoicePresenter::finish(finish);
    offset_.reset();
  }

 private:
  const Prompt& prompt() const { return prompts_[prompt_index()]; }

  // Evaluators ask for one token after the prompt, and drop the last entry unread.
  bool lists_end_token() const override { return echoes_; }

  // With logprobs, the prompt has to wait for them.
  Json opening_members() override {
    return echoes_ && !has_logprobs() ? Json{{"text", prompt().text}, {"logprobs", nullptr}} : Json();
  }

  Json members_of(std::span<const ReplyToken> steps) override {
    const bool is_scored = scored_.size() == prompt().tokens;
    std::string text = is_scored || (echoes_ && !streams()) ? prompt().text : "";
    Json logprobs;
    if (has_logprobs()) {
      for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
        logprobs[key] = Json::array();
      }
    }
    if (is_scored) add_prompt_logprobs(logprobs);
    size_t& offset = offset_ ? *offset_ : offset_.emplace(count_characters(prompt().text));
    for (const ReplyToken& step : steps) {
      if (step.logprobs) add_logprobs(step.token, step.logprobs, offset, logprobs);
      text += step.text.content;
      offset += count_characters(step.text.content);
    }
    return {{"text", std::move(text)}, {"logprobs", std::move(logprobs)}};
  }

  void add_prompt_logprobs(Json& lists) {
    Utf8Decoder decoder;
    std::vector<size_t> starts{0};
    for (const PromptToken& each : scored_) {
      starts.push_back(starts.back() + count_characters(decoder.push(tokenizer().piece(each.token))));
    }
    // The tokenizer may have put BOS or a space before the text.
    const size_t added = starts.back() - std::min(starts.back(), count_characters(prompt().text));
    for (size_t i = 0; i < scored_.size(); ++i) {
      add_logprobs(scored_[i].token, scored_[i].logprobs, starts[i] - std::min(starts[i], added), lists);
    }
    scored_.clear();
  }

  void add_logprobs(Token token, const std::optional<Logprobs>& logprobs, size_t offset, Json& lists) const {
    const auto text_of = [&](Token one) { return repair_utf8(tokenizer().piece(one)); };
    Json top;
    if (logprobs) {
      for (const auto& [other, logprob] : logprobs->top) top.emplace(text_of(other), logprob);
      top.emplace(text_of(token), logprobs->chosen);
    }
    lists["tokens"].push_back(text_of(token));
    lists["token_logprobs"].push_back(logprobs ? Json(logprobs->chosen) : Json());
    lists["top_logprobs"].push_back(printed(top));
    lists["text_offset"].push_back(offset);
  }

  std::vector<Prompt> prompts_;
  bool echoes_;
  std::vector<PromptToken> scored_;  // until all have come
  std::optional<size_t> offset_;     // in characters from the start of the prompt
};

// The caller writes the whole prompt, so the text of a control token is that token.
RawPrompt read_raw_prompt(const Field& field, const Tokenizer& tokenizer) {
  RawPrompt prompt;
  if (field.json().is_string()) {
    prompt = {tokenizer.encode(field.string(), SpecialTokens::parse), field.string()};
    tokenizer.add_bos(prompt.tokens);
    return prompt;
  }
  if (!field.json().is_array()) field.must_be("a string, an array of tokens, or an array of either");
  prompt.tokens = read_token_ids(field);
  prompt.text = repair_utf8(tokenizer.decode(prompt.tokens));
  return prompt;
}

RawPrompt read_infill_prompt(const Field& prefix, const std::string& suffix, const HostedModel& model) {
  if (!prefix.json().is_string()) prefix.must_be("a string when there is a suffix");
  return {model.infill_format().prompt({prefix.string(), suffix}, model.tokenizer).tokens, prefix.string()};
}

}  // namespace

Generation read_completion(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  const HostedModel& model = parsed.model;
  refuse_unsupported(body, {{"tools", "[[]]"}, {"response_format", R"([{"type": "text"}])"}});
  RequestDefaults defaults = parsed.defaults;
  if (!defaults.max_tokens) defaults.max_tokens = default_completion_tokens;
  Request request = read_sampling_fields(body, {body, parsed.parser, model, defaults}, 0);
  const bool echoes = body["echo"].boolean_or(false);
  if (const Field logprobs = body["logprobs"]) {
    request.logprobs = true;
    request.top_logprobs = logprobs.integer(0, max_top_logprobs);
    request.scores_prompt = echoes;
  }
  const std::string suffix = body["suffix"].string_or("");
  if (!suffix.empty() && echoes) throw unsupported("echo", "echo with a suffix");
  if (!suffix.empty()) request.stop_tokens = model.infill_format().stop_tokens();

  const Field field = body["prompt"];
  const bool is_batch = field.json().is_array() && !field.json().empty() && !field.json()[0].is_number();
  std::vector<std::vector<Token>> prompts;
  std::vector<CompletionPresenter::Prompt> shown;
  for (const Field& one : is_batch ? field.items(max_choices) : std::vector{field}) {
    RawPrompt prompt =
        suffix.empty() ? read_raw_prompt(one, model.tokenizer) : read_infill_prompt(one, suffix, model);
    shown.push_back({std::move(prompt.text), prompt.tokens.size()});
    prompts.push_back(std::move(prompt.tokens));
  }

  auto presenter = std::make_unique<CompletionPresenter>(parsed, std::move(shown));
  request.prompt = std::move(prompts.front());
  prompts.erase(prompts.begin());
  RequestSeries requests = presenter->plan_choices(std::move(request), std::move(prompts));
  return {std::move(requests), std::move(presenter)};
}

}  // namespace bramble::openai
