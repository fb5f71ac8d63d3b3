// Reads the arguments of one call as they arrive, in any notation, and writes them as JSON.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/text/chat/string_reader.h"
#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/notation.h"
#include "engine/text/grammar/recognizer.h"

namespace bramble {

// The text has to be one that the grammar allows; of any other it makes some text, perhaps not JSON. JSON
// itself passes unchanged.
class ArgumentReader {
 public:
  // The rules are of the grammar. Without them, every value that has no quotes is a string.
  ArgumentReader(const Notation& notation, std::shared_ptr<const Grammar> grammar, MemberRules rules);

  void push(char byte, std::string& json);
  bool has_ended() const { return has_begun_ && open_.empty(); }

 private:
  struct Container {
    const Notation* notation;
    bool is_object;
    bool is_empty = true;
    bool has_name = false;  // whose value is still to come
  };

  void copy(char byte, std::string& json);
  void push_between(char byte, std::string& json);
  void push_to_string(char byte, std::string& json);
  void begin_item(std::string& json);
  void begin_string(const Quoting& quoting, std::string& json);
  GrammarBuilder::Rule rule_of_member();
  void begin_untyped_value();
  void add_to_untyped_value(std::string_view text, bool is_last, std::string& json);

  const Notation* notation_;
  MemberRules rules_;
  std::optional<Recognizer> recognizer_;
  bool has_begun_ = false;
  std::vector<Container> open_;
  std::optional<StringReader> string_;
  std::string held_;  // the start of a sign, or a number or word
  std::string name_;  // of the latest member
  // An untyped value is held back for as long as its rule may take it for JSON.
  std::optional<std::string> untyped_;
  GrammarBuilder::Rule rule_;
  Recognizer::State state_ = Recognizer::dead;
};

}  // namespace bramble
