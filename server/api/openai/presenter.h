// Turns the engine's events into one API's answer, streamed or whole.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/generate/event.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/api/openai/api_error.h"
#include "server/api/openai/json_text.h"

namespace bramble {

struct ServerEvent {
  std::string name;  // may be empty
  std::string data;
};

// Call open, then add and finish for each choice in turn, then close.
class Presenter {
 public:
  explicit Presenter(bool streams) : streams_(streams) {}
  virtual ~Presenter() = default;

  bool streams() const { return streams_; }

  virtual void open() = 0;
  virtual void report_position(size_t /*requests_ahead*/) {}
  virtual void report(const PrefillProgress& /*progress*/) {}
  virtual void add(ReplyToken step) = 0;
  virtual void finish(const Finish& finish) = 0;
  // Returns the body of an answer that is not streamed.
  virtual std::string close() = 0;
  // In place of close, before the error object that ends a stream.
  virtual void fail(const ApiError& /*error*/) {}

  // What a stream should send now.
  std::vector<ServerEvent> take_events() { return std::exchange(events_, {}); }

 protected:
  void send(std::string data, std::string name = "") {
    events_.push_back({std::move(name), std::move(data)});
  }

 private:
  bool streams_;
  std::vector<ServerEvent> events_;
};

const char* to_string(FinishReason reason);

// Parts that the APIs share.
std::string fresh_id(std::string_view prefix);
Json logprob_json(const ReplyToken& step, const Tokenizer& tokenizer);  // already `printed`
Json timings_json(const Finish& finish);

}  // namespace bramble
