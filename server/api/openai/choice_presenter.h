// What chat completions and plain completions share: an envelope around a list of choices.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <span>

#include "server/api/answer_parts.h"
#include "server/api/openai/openai_presenter.h"

namespace bramble::openai {

constexpr size_t max_choices = 128;

class ChoicePresenter : public OpenAiPresenter {
 public:
  struct Names {
    const char* id_prefix;
    const char* whole;
    const char* chunk;
  };

  // Reads stream, stream_options, return_progress and n.
  ChoicePresenter(const ParsedRequest& parsed, Names names);

  // The choices to ask for, and later to present. Call it once. Throws ApiError.
  RequestSeries plan_choices(Request first, std::vector<std::vector<Token>> later_prompts = {});

  // For a chat that may be truncated.
  void tell_dropped_messages(size_t count) { dropped_messages_ = count; }

  void open() override { open_choice(); }
  void report_position(size_t requests_ahead) override;
  void report(const PrefillProgress& progress) override;
  void add(ReplyToken step) override;
  void finish(const Finish& finish) override;
  std::string close() override;

 protected:
  // A choice's own members, for all of its tokens or for those of a chunk, which may be none.
  virtual Json members_of(std::span<const ReplyToken> steps) = 0;
  // Those of a stream's first chunk for a choice; null if it needs none.
  virtual Json opening_members() = 0;

  // As at OpenAI, the end token counts in the usage but has no logprobs.
  virtual bool lists_end_token() const { return false; }

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool has_logprobs() const { return has_logprobs_; }
  size_t prompt_index() const { return index_ / per_prompt_; }

 private:
  void open_choice();
  Json envelope(Json choices) const;
  Json choice(Json members, Json finish_reason) const;
  Json chunk(Json members) const;

  Names names_;
  std::string id_;
  int64_t created_;
  std::string model_;
  Tokenizer tokenizer_;
  bool includes_usage_;
  bool reports_progress_;
  size_t per_prompt_;
  bool has_logprobs_ = false;
  size_t count_ = 0;
  std::optional<size_t> dropped_messages_;

  size_t index_ = 0;
  size_t position_ = 0;
  Finish total_;
  std::vector<ReplyToken> steps_;  // of the current choice, unless it streams
  Json choices_ = Json::array();   // the finished ones, `printed`
};

}  // namespace bramble::openai
