// Reads the calls that end a reply, as they arrive.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/text/chat/reply_format.h"

namespace bramble {

class ArgumentReader;

struct CallDelta {
  size_t index = 0;
  std::string name;       // in a call's first delta only
  std::string arguments;  // JSON
};

// It stops at the first byte that the dialect does not allow between calls.
class CallReader {
 public:
  // `place` is places::calls or places::tool_name.
  CallReader(ReplyFormat format, std::shared_ptr<const Grammar> grammar, std::string_view place);
  CallReader(const CallReader&) = delete;
  CallReader& operator=(const CallReader&) = delete;
  ~CallReader();

  void push(char byte, std::vector<CallDelta>& calls);

 private:
  enum class Part { before_name, name, before_arguments, arguments, rest };

  void begin_phrase(Part part, const Phrase& phrase);
  void push_to_phrase(char byte, std::vector<CallDelta>& calls);
  void push_to_name(char byte, std::vector<CallDelta>& calls);
  void push_to_arguments(char byte, std::vector<CallDelta>& calls);

  ReplyFormat format_;
  const CallSyntax& syntax_;
  std::shared_ptr<const Grammar> grammar_;
  Part part_ = Part::name;
  const Automaton* phrase_ = nullptr;
  uint32_t phrase_state_ = 0;
  std::string name_;
  std::optional<size_t> tool_;  // with the longest name that `name_` begins with
  std::unique_ptr<ArgumentReader> arguments_;
  size_t count_ = 0;
};

}  // namespace bramble
