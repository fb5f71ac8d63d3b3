#include <poll.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "server/commands/chat/dialogue.h"
#include "server/commands/chat/own_server.h"
#include "server/commands/chat/reply_view.h"
#include "server/commands/chat/session.h"
#include "server/commands/chat/wording.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/settings/text_file.h"

namespace bramble {
namespace {

// Under ssh, cron or a parent program, stdin may be a pipe that nobody means to write to.
void explain_silent_stdin() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (poll(&input, 1, 2000) == 0) log_info("waiting for text on stdin; if there is none, add </dev/null");
}

// From --prompt and a piped stdin; none if a person is to type.
std::optional<std::string> only_message(const Settings& settings) {
  const bool is_piped = isatty(STDIN_FILENO) == 0;
  if (!is_piped && !settings.prompt) return std::nullopt;
  if (is_piped && settings.prompt) explain_silent_stdin();
  std::string piped = is_piped ? read_text_file("-", "the message") : "";
  piped.erase(piped.find_last_not_of(" \t\n") + 1);
  const std::string prompt = settings.prompt.value_or("");
  if (prompt.empty() && piped.empty()) {
    throw UsageError("there is no message; pipe one in, give --prompt TEXT, or run this in a terminal");
  }
  return prompt + (prompt.empty() || piped.empty() ? "" : "\n\n") + piped;
}

void answer_once(ChatApi& api, const Settings& settings, const std::string& message, ReplyView& view,
                 const std::stop_token& stop) {
  Dialogue dialogue(settings);
  dialogue.ask(message);
  const ReplySummary summary = api.complete(dialogue.request(), view, stop);
  view.close();
  if (cut_of(summary, settings.max_tokens) == Cut::by_context) {
    log_warning("the reply ran out of room; shorten the message, or give the model a larger --max-seq-len");
  }
  const std::string figures = figures_of(summary, api.context());
  if (can_draw_progress() && !figures.empty()) print_aside(figures + "\n", Tone::dim);
}

}  // namespace

void run_chat(const Settings& settings) {
  if (settings.url.empty() && settings.model.empty()) {
    throw UsageError("give --model to run a model here, or the --url of a running server");
  }
  const std::optional<std::string> message = only_message(settings);
  run_interruptible([&](const std::stop_token& signal) {
    std::optional<OwnServer> own;
    if (settings.url.empty()) own.emplace(settings, signal);
    const std::stop_token stop = own ? own->stop_token() : signal;
    quieten_log();
    try {
      ReplyView view;
      ChatApi api(own ? own->endpoint() : Endpoint{settings.url, settings.api_key, settings.model}, view,
                  stop);
      message ? answer_once(api, settings, *message, view, stop) : converse(api, settings, stop);
    } catch (const std::runtime_error& error) {
      if (own) own->rethrow_failure();
      throw std::runtime_error(explain_failure(error, !settings.api_key.empty()));
    }
    if (own) own->rethrow_failure();
  });
}

}  // namespace bramble
