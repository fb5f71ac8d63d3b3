#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/generate/generator.h"
#include "tests/generate/scripted_model.h"

namespace bramble {

struct Outcome {
  std::vector<ReplyToken> steps;
  std::string text;
  std::vector<size_t> processed;
  std::optional<Finish> finish;
  std::optional<Failure> failure;
};

struct Fixture {
  Outcome run(Request request) {
    model.calls.clear();
    job = std::make_shared<Job>(RequestSeries{std::move(request)});
    generator.run(*job);

    Outcome outcome;
    while (std::optional<Event> event = job->receive({})) {
      if (const auto* step = std::get_if<ReplyToken>(&*event)) outcome.steps.push_back(*step);
      if (const auto* progress = std::get_if<PrefillProgress>(&*event)) {
        outcome.processed.push_back(progress->processed);
      }
      if (const auto* finish = std::get_if<Finish>(&*event)) outcome.finish = *finish;
      if (const auto* failure = std::get_if<Failure>(&*event)) outcome.failure = *failure;
    }
    for (const ReplyToken& step : outcome.steps) outcome.text += step.text.content;
    REQUIRE(outcome.finish.has_value() != outcome.failure.has_value());
    return outcome;
  }

  Outcome run(Request request, const Tokens& script) {
    request.sampling.temperature = 0;
    model.script = script;
    model.cursor = 0;
    return run(std::move(request));
  }

  Outcome run(Request request, const std::string& script) {
    return run(std::move(request), byte_tokens(script));
  }

  void cancel_after(size_t calls) {
    model.after_call = [this, calls] {
      if (model.calls.size() == calls) Reply(job).cancel();
    };
  }

  ScriptedModel model;
  Tokenizer tokenizer{byte_vocabulary()};
  std::optional<Drafter> drafter;
  std::function<bool()> call_reserves = [] { return false; };
  Generator generator{model,
                      tokenizer,
                      [this] { return model.totals; },
                      [this](const ModelUnavailable&) {
                        model.lose_state();
                        model.calls.emplace_back("recovered");
                      },
                      [this] { return call_reserves(); },
                      drafter};
  std::shared_ptr<Job> job;
};

inline Request ask(const std::string& prompt) {
  return {.prompt = byte_tokens(prompt)};
}

}  // namespace bramble
