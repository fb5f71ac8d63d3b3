// POST /v1/completions
#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/text/utf8.h"
#include "server/api/openai/choice_presenter.h"
#include "server/api/openai/refusals.h"
#include "server/api/openai/sampling_fields.h"

namespace bramble {
namespace {

constexpr size_t default_completion_tokens = 16;  // OpenAI's

struct RawPrompt {
  std::vector<Token> tokens;
  std::string text;
};

class CompletionPresenter final : public ChoicePresenter {
 public:
  CompletionPresenter(const Field& body, const ServedModel& model, std::vector<std::string> prompts)
      : ChoicePresenter(body, model, {"cmpl-", "text_completion", "text_completion"}),
        prompts_(std::move(prompts)),
        echoes_(body["echo"].boolean_or(false)) {}

  void finish(const Finish& finish) override {
    ChoicePresenter::finish(finish);
    offset_.reset();
  }

 private:
  Json opening_members() override {
    return echoes_ ? Json{{"text", prompts_[prompt_index()]}, {"logprobs", nullptr}} : Json();
  }

  Json members_of(std::span<const ReplyToken> steps) override {
    std::string text = echoes_ && !streams() ? prompts_[prompt_index()] : "";
    Json logprobs;
    if (has_logprobs()) {
      for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
        logprobs[key] = Json::array();
      }
    }
    size_t& offset = offset_ ? *offset_ : offset_.emplace(count_characters(prompts_[prompt_index()]));
    for (const ReplyToken& step : steps) {
      if (step.logprobs) add_logprobs(step.token, *step.logprobs, offset, logprobs);
      text += step.text.content;
      offset += count_characters(step.text.content);
    }
    return {{"text", std::move(text)}, {"logprobs", std::move(logprobs)}};
  }

  void add_logprobs(Token token, const Logprobs& logprobs, size_t offset, Json& lists) const {
    const auto text_of = [&](Token one) { return repair_utf8(tokenizer().piece(one)); };
    Json top = Json::object();
    for (const auto& [other, logprob] : logprobs.top) top.emplace(text_of(other), logprob);
    top.emplace(text_of(token), logprobs.chosen);
    lists["tokens"].push_back(text_of(token));
    lists["token_logprobs"].push_back(logprobs.chosen);
    lists["top_logprobs"].push_back(std::move(top));
    lists["text_offset"].push_back(offset);
  }

  std::vector<std::string> prompts_;
  bool echoes_;
  std::optional<size_t> offset_;  // in characters from the start of the prompt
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
  for (const Field& token : field.items()) {
    prompt.tokens.push_back(static_cast<Token>(token.integer(0, std::numeric_limits<Token>::max())));
  }
  prompt.text = repair_utf8(tokenizer.decode(prompt.tokens));
  return prompt;
}

}  // namespace

Generation read_completion(std::string_view text, const ServedModel& model) {
  const Json json = parse_json(text);
  const Field body(json);
  refuse_unsupported(
      body, {{"suffix", R"([""])"}, {"tools", "[[]]"}, {"response_format", R"([{"type": "text"}])"}});
  Request request = read_sampling_fields(body, model.sampling, default_completion_tokens);
  if (const Field logprobs = body["logprobs"]) {
    if (body["echo"].boolean_or(false)) throw unsupported("echo", "echo with logprobs");
    request.logprobs = true;
    request.top_logprobs = logprobs.integer(0, max_top_logprobs);
  }

  const Field field = body["prompt"];
  const bool is_batch = field.json().is_array() && !field.json().empty() && !field.json()[0].is_number();
  std::vector<std::vector<Token>> prompts;
  std::vector<std::string> texts;
  for (const Field& one : is_batch ? field.items(max_choices) : std::vector{field}) {
    RawPrompt prompt = read_raw_prompt(one, model.tokenizer);
    prompts.push_back(std::move(prompt.tokens));
    texts.push_back(std::move(prompt.text));
  }

  auto presenter = std::make_unique<CompletionPresenter>(body, model, std::move(texts));
  request.prompt = std::move(prompts.front());
  prompts.erase(prompts.begin());
  RequestSeries requests = presenter->plan_choices(std::move(request), std::move(prompts));
  return {std::move(requests), std::move(presenter)};
}

}  // namespace bramble
