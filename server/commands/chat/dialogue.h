// The conversation so far. No failure removes anything from it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "server/api/json_text.h"

namespace bramble {

struct Settings;

class Dialogue {
 public:
  // The settings must outlive it.
  explicit Dialogue(const Settings& settings);

  const std::string& system() const { return system_; }
  void set_system(std::string text) { system_ = std::move(text); }

  // Messages of the user's, each with any reply.
  size_t turns() const { return turns_.size(); }

  bool is_unanswered() const { return !turns_.empty() && turns_.back().reply.empty(); }
  // It takes the place of a last message that is unanswered.
  void ask(std::string message);
  // A chat completion's messages and sampling fields, which ask for a new reply to the last message.
  Json request() const;
  // An empty reply leaves an earlier one in place.
  void record_reply(const std::string& text);

  void clear() { turns_.clear(); }
  void forget_last() { turns_.pop_back(); }
  // Keeps the newer half, and returns how many turns went.
  size_t forget_oldest();

 private:
  struct Turn {
    std::string message;
    std::string reply;
  };

  const Settings& settings_;
  std::string system_;
  std::vector<Turn> turns_;
};

}  // namespace bramble
