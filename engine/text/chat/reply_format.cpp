#include "engine/text/chat/reply_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace bramble {
namespace {

// JSON may hold any marker, so calls can only stand in its place.
void leave_content_to_json(std::vector<Place>& all) {
  std::vector<Exit> to_calls;
  for (Place& place : all) {
    std::erase_if(place.exits, [](const Exit& exit) { return exit.kind != Exit::Kind::proper; });
    if (place.name != places::content) continue;
    std::ranges::copy_if(place.exits, std::back_inserter(to_calls), &Exit::begins_calls);
    place.exits.clear();
  }
  std::vector<Exit>& exits = std::ranges::find(all, places::answer, &Place::name)->exits;
  exits.insert(exits.end(), to_calls.begin(), to_calls.end());
}

}  // namespace

const Place& find_place(const std::vector<Place>& all, std::string_view name) {
  return *std::ranges::find(all, name, &Place::name);
}

std::vector<Place> ReplyFormat::places() const {
  std::vector<Place> all = dialect->places;
  if (is_json) leave_content_to_json(all);
  for (Place& place : all) {
    if (tools.empty()) std::erase_if(place.exits, std::mem_fn(&Exit::begins_calls));
  }
  std::vector<Place> reached;
  const auto reach = [&](std::string_view name) {
    if (std::ranges::count(reached, name, &Place::name) == 0) reached.push_back(find_place(all, name));
  };
  if (reasoning == Reasoning::possible) reach(places::start);
  reach(reasoning == Reasoning::open ? places::reasoning : places::answer);
  for (size_t done = 0; done < reached.size();) {  // which grows meanwhile
    const Place& place = find_place(all, reached[done++].name);
    if (place.kind == Place::Kind::junction) reach(place.otherwise);
    for (const Exit& exit : place.exits) {
      if (!exit.begins_calls()) reach(exit.to);
    }
  }
  return reached;
}

std::vector<std::string> ReplyFormat::openings(const Exit& exit) const {
  if (exit.kind != Exit::Kind::unmarked) return {exit.marker};
  std::vector<std::string> all;
  all.reserve(tools.size());
  for (const std::string& name : tools) {
    all.push_back(fmt::format("{}{}{}", exit.marker, name, dialect->calls.name_end));
  }
  return all;
}

std::vector<std::string> ReplyFormat::markers() const {
  std::vector<std::string> all;
  for (const Place& place : places()) {
    for (const Exit& exit : place.exits) all.push_back(exit.marker);
  }
  if (tools.empty()) return all;
  const CallSyntax& calls = dialect->calls;
  all.insert(all.end(), {calls.first.text(), calls.before_arguments.text(), calls.last.text(),
                         std::string(calls.arguments->strings[0].open)});
  if (calls.next) all.push_back(calls.next->text());
  return all;
}

std::string ReplyFormat::end_of_reasoning() const {
  const ReasoningSyntax& syntax = dialect->reasoning;
  if (syntax.before_content.empty()) return std::string(syntax.closing);
  return fmt::format("{}{}{}", syntax.closing, syntax.gap, tools.empty() ? syntax.before_content : "");
}

bool is_reply_marker(std::string_view text) {
  const auto holds = [&](const std::string& marker) { return marker.find(text) != std::string::npos; };
  return std::ranges::any_of(all_dialects(), [&](const Dialect& dialect) {
    const ReplyFormat fullest{.reasoning = Reasoning::possible, .dialect = &dialect, .tools = {"any"}};
    return std::ranges::any_of(fullest.markers(), holds);
  });
}

}  // namespace bramble
