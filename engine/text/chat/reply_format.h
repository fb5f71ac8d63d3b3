// What form one reply may take: its reasoning, then its content, then its calls of tools.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/text/chat/dialect.h"
#include "engine/text/grammar/json_schema.h"

namespace bramble {

constexpr std::string_view blanks = " \t\r\n";

enum class Reasoning {
  none,
  possible,  // the reply may begin with it
  open,      // the prompt has done so
};

// By default a reply is all content.
struct ReplyFormat {
  Reasoning reasoning = Reasoning::none;
  const Dialect* dialect = &hermes_dialect();
  std::vector<std::string> tools;    // names of those that it may call
  bool is_json = false;              // the content, which may then hold any marker or look like a call
  std::vector<MemberRules> members;  // for each tool, if the dialect's strings have no quotes

  // Those of the dialect's that this reply can reach, with the exits that it has. It begins in the first.
  std::vector<Place> places() const;
  // The texts at the start of a junction that take this exit.
  std::vector<std::string> openings(const Exit& exit) const;
  // Texts that hold all its markers, which some vocabularies have as control tokens.
  std::vector<std::string> markers() const;
  // What ends the reasoning for a model that has not.
  std::string end_of_reasoning() const;
};

const Place& find_place(const std::vector<Place>& all, std::string_view name);

// Whether some dialect writes this within a reply, to mark reasoning or a call.
bool is_reply_marker(std::string_view text);

}  // namespace bramble
