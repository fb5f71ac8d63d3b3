// Renders chat templates for the Python tests. Reads an array of {source, messages, tools, variables,
// add_generation_prompt}; writes an array of {text, marks} or {error, kind}.
#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/text/chat/chat_template.h"

namespace {

using Json = nlohmann::ordered_json;

Json render(const Json& job) {
  try {
    const bramble::ChatTemplate chat(job.at("source").get<std::string>(), "<s>", "</s>");
    const bramble::MarkedText text = chat.render(job.at("messages"), job.at("tools"), job.at("variables"),
                                                 job.at("add_generation_prompt").get<bool>());
    Json marks = Json::array();
    for (const auto& range : text.marks()) marks.push_back({range.begin, range.end});
    return {{"text", text.text()}, {"marks", marks}};
  } catch (const bramble::TemplateError& error) {
    const bool raised = error.kind() == bramble::TemplateError::Kind::raised;
    return {{"error", error.what()}, {"kind", raised ? "raised" : "failed"}};
  }
}

}  // namespace

int main() try {
  Json results = Json::array();
  for (const Json& job : Json::parse(std::cin)) results.push_back(render(job));
  std::cout << results.dump(-1, ' ', true, Json::error_handler_t::replace) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
