// POST /infill, as llama-server has it for editors
#include <nlohmann/json.hpp>

#include "server/api/answer_parts.h"
#include "server/api/chat/truncation.h"
#include "server/api/openai/openai_presenter.h"
#include "server/api/openai/refusals.h"
#include "server/api/sampling_fields.h"

namespace bramble::openai {
namespace {

constexpr size_t max_response_fields = 64;

class InfillPresenter final : public OpenAiPresenter {
 public:
  InfillPresenter(const ParsedRequest& parsed, bool is_cut)
      : OpenAiPresenter(parsed.body["stream"].boolean_or(false)),
        answer_{{"content", ""},
                {"stop", true},
                {"model", parsed.model.description.name},
                {"truncated", is_cut}} {
    for (const Field& path : parsed.body["response_fields"].items_or_none(max_response_fields)) {
      wanted_.push_back(path.string());
    }
  }

  void open() override {}

  void add(ReplyToken step) override {
    if (!streams()) {
      answer_["content"].get_ref<std::string&>() += step.text.content;
    } else if (!step.text.content.empty()) {
      send(print_json({{"content", step.text.content}, {"stop", false}}));
    }
  }

  void finish(const Finish& finish) override {
    const char* early_stop = finish.stop_string.empty() ? "eos" : "word";
    answer_.update({{"stop_type", finish.reason == FinishReason::length ? "limit" : early_stop},
                    {"stopping_word", finish.stop_string},
                    {"tokens_evaluated", finish.prompt_tokens},
                    {"tokens_cached", finish.cached_tokens},
                    {"tokens_predicted", finish.completion_tokens},
                    {"timings", timings_json(finish)}});
  }

  std::string close() override {
    const std::string text = print_json(wanted_.empty() ? answer_ : wanted_members());
    if (streams()) send(text);
    return streams() ? "" : text;
  }

 private:
  // Each under its path, such as "timings/prompt_n".
  Json wanted_members() const {
    const Json flat = answer_.flatten();
    Json members = Json::object();
    for (const std::string& path : wanted_) {
      if (answer_.contains(path)) members[path] = answer_[path];
      if (flat.contains("/" + path)) members[path] = flat["/" + path];
    }
    return members;
  }

  Json answer_;
  std::vector<std::string> wanted_;
};

}  // namespace

Generation read_infill(const ParsedRequest& parsed) {
  const Field& body = parsed.body;
  // llama.vim and llama.vscode always name their samplers.
  refuse_unsupported(body, {}, "samplers");
  Request request = read_sampling_fields(body, parsed, 0);
  InfillText text{body["input_prefix"].string() + body["prompt"].string_or(""),
                  body["input_suffix"].string()};
  for (const Field& file : body["input_extra"].items_or_none()) {
    text.other_files.push_back({file["filename"].string_or("file"), file["text"].string()});
  }
  const InfillFormat& format = parsed.model.infill_format();
  InfillPrompt prompt =
      format.prompt(text, parsed.model.tokenizer, prompt_room(parsed.model.context, request.max_tokens));
  request.prompt = std::move(prompt.tokens);
  request.stop_tokens = format.stop_tokens();
  return {RequestSeries{std::move(request)}, std::make_unique<InfillPresenter>(parsed, prompt.is_cut)};
}

}  // namespace bramble::openai
