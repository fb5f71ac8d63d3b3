#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/engine.h"
#include "engine/io/json_line.h"
#include "engine/text/chat/chat_format.h"
#include "engine/text/chat/conversation.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/progress_meter.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/root/inputs.h"
#include "server/commands/root/ranks.h"
#include "server/commands/root/start_engine.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;

struct Completion {
  std::string text;
  std::vector<Token> tokens;
  Event end;  // a Finish or a Failure
};

std::vector<Token> encode_prompt(const HostedModel& model, const std::string& prompt, bool chat) {
  const Tokenizer& tokenizer = model.tokenizer;
  std::vector<Token> tokens;
  if (chat) {
    const Json messages = Json::array({Json{{"role", "user"}, {"content", prompt}}});
    tokens = tokenizer.encode(model.chat_format().render({.messages = messages}).text);
  } else {
    tokens = tokenizer.encode(prompt, SpecialTokens::parse);
  }
  tokenizer.add_bos(tokens);
  if (tokens.empty()) throw UsageError("the prompt is empty, and this model has no BOS token to start from");
  return tokens;
}

std::optional<size_t> token_limit(const Settings& settings, size_t prompt_tokens) {
  if (!settings.steps) return settings.max_tokens;
  if (*settings.steps < prompt_tokens) {
    throw UsageError(
        fmt::format("--steps {} counts the prompt, which has {} tokens; raise it, or use --max-tokens",
                    *settings.steps, prompt_tokens));
  }
  // The prompt's last position yields the first token.
  const size_t limit = *settings.steps - prompt_tokens + 1;
  return std::min(limit, settings.max_tokens.value_or(limit));
}

Completion collect(Reply reply, bool stream, const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [&] { reply.cancel(); });
  Completion completion;
  std::optional<ProgressMeter> meter;
  while (true) {
    const std::optional<Event> event = reply.next(std::chrono::seconds(1));
    if (!event) continue;
    if (const auto* progress = std::get_if<PrefillProgress>(&*event)) {
      if (!meter) meter.emplace("reading the prompt", progress->total);
      if (completion.tokens.empty()) meter->update(progress->processed);
      continue;
    }
    show_status("");
    const ReplyToken* step = std::get_if<ReplyToken>(&*event);
    if (step == nullptr) {
      completion.end = *event;
      break;
    }
    completion.text += step->text.content;
    completion.tokens.push_back(step->token);
    if (stream) print_result(step->text.content);
  }
  if (stream && !completion.tokens.empty()) print_result("\n");
  return completion;
}

Json phase_json(const Phase& phase) {
  return {{"tokens", phase.tokens},
          {"seconds", phase.seconds},
          {"tokens_per_second", phase.tokens_per_second()},
          {"compute_seconds", phase.totals.compute_seconds},
          {"wait_seconds", phase.totals.wait_seconds},
          {"bytes_sent", phase.totals.bytes_sent},
          {"bytes_received", phase.totals.bytes_received}};
}

void print_json(const Completion& completion, const Finish& finish, const NodeReport& root) {
  const Json result = {{"text", completion.text},
                       {"tokens", completion.tokens},
                       {"prompt_tokens", finish.prompt_tokens},
                       {"kernels", root.kernels},
                       {"drafted_tokens", finish.drafted_tokens},
                       {"accepted_tokens", finish.accepted_tokens},
                       {"prefill", phase_json(finish.prefill)},
                       {"decode", phase_json(finish.decode)}};
  print_result(json_line(result) + "\n");
}

std::string phase_line(std::string_view name, const Phase& phase) {
  const size_t tokens = std::max<size_t>(phase.tokens, 1);
  const double milliseconds_per_token = 1000 / static_cast<double>(tokens);
  return fmt::format(
      "{:<8}{:>5} tokens, {:>7.2f} tokens/s; per token: compute {:.2f} ms, wait {:.2f} ms, sent {} B, "
      "received {} B\n",
      name, phase.tokens, phase.tokens_per_second(), phase.totals.compute_seconds * milliseconds_per_token,
      phase.totals.wait_seconds * milliseconds_per_token, phase.totals.bytes_sent / tokens,
      phase.totals.bytes_received / tokens);
}

void print_timings(const Finish& finish) {
  print_aside("\n" + phase_line("prefill", finish.prefill) + phase_line("decode", finish.decode));
  if (finish.drafted_tokens > 0) {
    print_aside(fmt::format("drafted {:>5} tokens, of which {} were right\n", finish.drafted_tokens,
                            finish.accepted_tokens));
  }
}

}  // namespace

void run_inference(const Settings& settings) {
  require_model(settings);
  const std::string prompt = read_prompt(settings, "--prompt-file");
  const std::optional<std::string> chat_template = read_chat_template(settings);
  run_interruptible([&](const std::stop_token& stop) {
    const Ranks ranks(settings);
    const auto engine = start_engine(settings, ranks.options(), Membership::fixed, chat_template, stop);
    Request request{.prompt = encode_prompt(engine->default_model(), prompt, settings.chat),
                    .sampling = advised_settings(settings.sampling, engine->default_model().sampling),
                    .ignore_eos = settings.ignore_eos};
    request.sampling.seed = settings.seed;
    request.reports_progress = true;
    request.starts_text = settings.chat;
    request.max_tokens = token_limit(settings, request.prompt.size());
    if (!engine->wait_until_ready(stop)) return;

    const Completion completion = collect(
        engine->submit(engine->default_model(), RequestSeries{std::move(request)}), !settings.json, stop);
    if (const auto* failure = std::get_if<Failure>(&completion.end)) {
      throw std::runtime_error(failure->message);
    }
    const auto& finish = std::get<Finish>(completion.end);
    if (settings.json) return print_json(completion, finish, engine->cluster().nodes.at(0));
    print_timings(finish);
  });
}

}  // namespace bramble
