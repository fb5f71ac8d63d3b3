// Turns the engine's events into one API's answer, streamed or whole.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "engine/generate/event.h"
#include "server/api/api_error.h"

namespace bramble {

// Call open, then add and finish for each choice in turn, then close.
class Presenter {
 public:
  explicit Presenter(bool streams) : streams_(streams) {}
  virtual ~Presenter() = default;

  bool streams() const { return streams_; }

  virtual void open() = 0;
  virtual void report_position(size_t /*requests_ahead*/) {}
  virtual void report(const PrefillProgress& /*progress*/) {}
  virtual void add_to_prompt(const PromptToken& /*token*/) {}
  virtual void add(ReplyToken step) = 0;
  virtual void finish(const Finish& finish) = 0;
  // Returns the body of an answer that is not streamed.
  virtual std::string close() = 0;

  // The rest is only for a stream.
  virtual const char* stream_content_type() const = 0;
  // After a silence, so that clients and proxies keep waiting.
  virtual void keep_alive() = 0;
  // In place of close.
  virtual void fail(const ApiError& error) = 0;
  // The bytes to send now.
  std::string take_output() { return std::exchange(output_, {}); }

 protected:
  void write(std::string_view text) { output_ += text; }
  // A server-sent event. `data` is one line.
  void send(std::string_view data, std::string_view name = "") {
    if (!name.empty()) output_.append("event: ").append(name).append("\n");
    output_.append("data: ").append(data).append("\n\n");
  }

 private:
  bool streams_;
  std::string output_;
};

}  // namespace bramble
