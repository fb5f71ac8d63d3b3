#include "server/commands/chat/session.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <system_error>

#include "server/commands/chat/dialogue.h"
#include "server/commands/chat/keyboard.h"
#include "server/commands/chat/line_editor.h"
#include "server/commands/chat/reply_view.h"
#include "server/commands/chat/word_wrapper.h"
#include "server/commands/chat/wording.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/process/terminal.h"
#include "server/settings/nearest.h"
#include "server/settings/settings.h"

namespace bramble {
namespace {

constexpr std::string_view keys_help = R"(
  Enter           Sends the message
  Alt-Enter       Starts a new line, as does \ before Enter
  Up, Ctrl-R      Recall or search what you have typed
  Ctrl-C          Stops the reply, or drops what you are typing
  Ctrl-D          Ends the chat)";

constexpr std::string_view making_room = "/trim forgets the older half of the chat, and /clear all of it";

void remark(std::string_view text, Tone tone = Tone::dim) {
  print_aside(WordWrapper(terminal_columns(STDERR_FILENO)).push(fmt::format("{}\n", text)), tone);
}

// A path such as /etc/hosts may start a message.
bool is_slash_command(std::string_view word) {
  return word.starts_with('/') && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == word.npos;
}

class ChatSession {
 public:
  ChatSession(ChatApi& api, const Settings& settings, const std::stop_token& stop)
      : api_(api), settings_(settings), dialogue_(settings), interrupts_(stop) {}

  bool is_over() const { return is_over_; }

  void take(const std::string& line) {
    const std::string word = line.substr(0, line.find_first_of(" \t\n"));
    if (is_slash_command(word)) {
      argument_ = line.substr(std::min(line.find_first_not_of(" \t\n", word.size()), line.size()));
      run_slash_command(word);
    } else {
      if (dialogue_.is_unanswered()) {
        remark("This replaces your last message, which got no reply; the Up key still has it.");
      }
      dialogue_.ask(line);
      reply();
    }
    if (!is_over_) print_aside("\n");
  }

 private:
  struct SlashCommand {
    std::string_view name;
    std::string_view argument;
    std::string_view help;  // empty for another program's word for it
    void (ChatSession::*run)();
  };

  static auto commands() {
    return std::to_array<SlashCommand>({
        {"/retry", "", "Asks for a new reply to the last message", &ChatSession::retry},
        {"/undo", "", "Forgets the last message and its reply", &ChatSession::undo},
        {"/trim", "", "Forgets the older half of the chat, to make room", &ChatSession::trim},
        {"/clear", "", "Starts a new chat, with the same system prompt", &ChatSession::clear},
        {"/system", "[TEXT]", "Shows or sets the system prompt; 'off' removes it", &ChatSession::system},
        {"/help", "", "Shows this list", &ChatSession::help},
        {"/quit", "", "Ends the chat", &ChatSession::quit},
        {"/?", "", "", &ChatSession::help},
        {"/exit", "", "", &ChatSession::quit},
        {"/bye", "", "", &ChatSession::quit},
    });
  }

  void run_slash_command(const std::string& name) {
    std::vector<std::string> known;
    for (const SlashCommand& command : commands()) {
      known.emplace_back(command.name);
      if (command.name != name) continue;
      if (command.argument.empty() && !argument_.empty()) return remark(name + " takes no text.");
      return (this->*command.run)();
    }
    const std::optional<std::string> meant = nearest(name, known);
    remark(fmt::format("There is no command {}; {} To send it as a message, put a space before it.", name,
                       meant ? fmt::format("did you mean {}?", *meant) : "/help lists them."));
  }

  void reply() {
    const std::stop_token interrupt = interrupts_.next();
    const HeldKeys held_keys;
    ReplyView view;
    show_status("waiting for the reply");
    try {
      const ReplySummary summary = api_.complete(dialogue_.request(), view, interrupt);
      view.close();
      report(summary);
    } catch (const std::system_error&) {
      throw;  // stdout is gone
    } catch (const std::runtime_error& error) {
      view.close();
      interrupt.stop_requested() ? remark("Stopped. /retry asks again.") : report(error);
    }
    dialogue_.record_reply(view.content());
  }

  void report(const ReplySummary& summary) const {
    if (const std::string figures = figures_of(summary, api_.context()); !figures.empty()) remark(figures);
    const Cut cut = cut_of(summary, settings_.max_tokens);
    if (cut == Cut::by_max_tokens) remark("The reply ended at --max-tokens.");
    if (cut == Cut::by_context) remark(fmt::format("The reply ran out of room. {}.", making_room));
  }

  void report(const std::exception& error) const {
    remark(fmt::format("error: {}", explain_failure(error, !settings_.api_key.empty())), Tone::alarming);
    if (!is_context_full(error)) return remark("The chat is kept. /retry sends your message again.");
    remark(dialogue_.turns() > 1
               ? fmt::format("{}. After /trim, /retry sends your message again.", making_room)
               : "The Up key brings your message back, for you to shorten.");
  }

  void retry() { dialogue_.turns() == 0 ? remark("There is no message yet.") : reply(); }

  void undo() {
    if (dialogue_.turns() == 0) return remark("There is no message yet.");
    dialogue_.forget_last();
    remark("The last message and its reply are forgotten.");
  }

  void trim() {
    const size_t before = dialogue_.turns();
    if (before < 2) return remark("There is nothing older than the last message; /clear forgets that.");
    remark(fmt::format("Forgot the oldest {} of your {} messages, with the replies.",
                       dialogue_.forget_oldest(), before));
  }

  void clear() {
    dialogue_.clear();
    remark("This is a new chat.");
  }

  void system() {
    if (!argument_.empty()) dialogue_.set_system(argument_ == "off" ? "" : argument_);
    remark(dialogue_.system().empty() ? "There is no system prompt."
                                      : "System prompt: " + dialogue_.system());
  }

  void help() {
    for (const auto& [name, argument, text, run] : commands()) {
      if (!text.empty()) print_aside(fmt::format("  {:<16}{}\n", fmt::format("{} {}", name, argument), text));
    }
    print_aside(fmt::format("{}\n", keys_help));
  }

  void quit() { is_over_ = true; }

  ChatApi& api_;
  const Settings& settings_;
  Dialogue dialogue_;
  InterruptCatcher interrupts_;
  std::string argument_;  // of the current command
  bool is_over_ = false;
};

}  // namespace

void converse(ChatApi& api, const Settings& settings, const std::stop_token& stop) {
  ChatSession session(api, settings, stop);
  LineEditor editor(settings.no_history ? "" : settings.cache_dir / "chat-history.jsonl", stop);
  remark(fmt::format("Chatting with {}. /help lists the commands; Ctrl-D ends.\n", api.model()), Tone::plain);
  while (!session.is_over()) {
    const std::optional<std::string> line = editor.read();
    if (!line) return;
    if (!line->empty()) session.take(*line);
  }
}

}  // namespace bramble
