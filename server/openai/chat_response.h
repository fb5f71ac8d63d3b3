// The engine's events as a chat completion, whole or in chunks.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/generate/event.h"
#include "engine/text/tokenizer.h"
#include "server/openai/chat_request.h"
#include "server/openai/json_text.h"

namespace bramble {

const char* to_string(FinishReason reason);

// Every result is JSON text.
class ChatResponse {
 public:
  ChatResponse(const ChatRequest& chat, std::string model, Tokenizer tokenizer);

  std::string whole(std::span<const ReplyToken> steps, const Finish& finish) const;

  std::string first_chunk() const;
  // Empty if the step has nothing to show.
  std::string chunk(const ReplyToken& step) const;
  std::vector<std::string> last_chunks(const Finish& finish) const;

 private:
  Json envelope(const char* object) const;
  Json delta_chunk(Json delta, Json logprobs, Json finish_reason) const;
  Json logprobs_json(std::span<const ReplyToken> steps) const;

  std::string id_;
  int64_t created_;
  std::string model_;
  Tokenizer tokenizer_;
  bool with_logprobs_;
  bool include_usage_;
};

}  // namespace bramble
