// The form of all of OpenAI's streams, which are server-sent events, and of its errors.
#pragma once

#include <string>
#include <string_view>

#include "server/api/presenter.h"

namespace bramble {

std::string openai_error_object(const ApiError& error);

class OpenAiPresenter : public Presenter {
 public:
  using Presenter::Presenter;

  const char* stream_content_type() const override { return "text/event-stream"; }
  void keep_alive() override { write(": ping\n\n"); }
  void fail(const ApiError& error) override { send(openai_error_object(error)); }

 protected:
  // `data` is one line.
  void send(std::string_view data, std::string_view name = "");
};

}  // namespace bramble
