// The form of all of OpenAI's streams, which are server-sent events.
#pragma once

#include "server/api/openai/routes.h"
#include "server/api/presenter.h"

namespace bramble::openai {

class OpenAiPresenter : public Presenter {
 public:
  using Presenter::Presenter;

  const char* stream_content_type() const override { return "text/event-stream"; }
  void keep_alive() override { write(": ping\n\n"); }
  void fail(const ApiError& error) override { send(error_object(error)); }
};

}  // namespace bramble::openai
