// The answers of /api/chat and /api/generate: one JSON object, or a stream of them, one a line.
#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>

#include "server/api/parsed_request.h"
#include "server/api/presenter.h"

namespace bramble::ollama {

class LinePresenter final : public Presenter {
 public:
  enum class Form { chat, generate };

  LinePresenter(const ParsedRequest& parsed, Form form);

  // These three add to the last object.
  void tell_dropped_messages(size_t count) { last_["dropped_messages"] = count; }
  // `context` is the prompt and the reply as tokens, from which a later request can go on.
  void tell_context(std::vector<Token> prompt) { context_ = std::move(prompt); }
  // For a request that asked for no text.
  void tell_reason(const char* done_reason) { last_["done_reason"] = done_reason; }

  void open() override {}
  void add(ReplyToken step) override;
  void finish(const Finish& finish) override;
  std::string close() override;

  const char* stream_content_type() const override { return "application/x-ndjson"; }
  // Clients take every line for JSON, so it is an object without text.
  void keep_alive() override { write_line(envelope({}, false)); }
  void fail(const ApiError& error) override;

 private:
  Json envelope(const ReplyText& text, bool is_done) const;
  Json take_object(bool is_done);
  void write_line(const Json& object) { write(print_json(object) + "\n"); }

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Form form_;
  std::string model_;
  Tokenizer tokenizer_;
  ReplyText unsent_;
  Json logprobs_;  // likewise
  std::optional<std::vector<Token>> context_;
  Json last_ = Json::object();
};

}  // namespace bramble::ollama
