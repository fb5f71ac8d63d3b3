// What Jinja2 cannot be asked about: marks, places and limits. tests/e2e compares the rest with it.
#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "engine/text/chat/chat_template.h"
#include "engine/text/jinja/template.h"

namespace bramble {
namespace {

using Json = nlohmann::ordered_json;
using Kind = TemplateError::Kind;

// Puts each marked range between « and ».
std::string show(const MarkedText& text) {
  std::string shown;
  size_t copied = 0;
  for (const auto& [begin, end] : text.marks()) {
    shown += text.slice(copied, begin).text() + "«" + text.slice(begin, end).text() + "»";
    copied = end;
  }
  return shown + text.text().substr(copied);
}

std::string print(const std::string& expression) {
  const Json variables =
      Json::parse(R"({"x": " a,b ", "d": {"k": "v\n"}, "f": "<%s|{}>", "bos_token": "no"})");
  return show(
      ChatTemplate("{{ " + expression + " }}", "<s>", "").render(Json::array(), nullptr, variables, true));
}

TemplateError error_of(const std::string& source, const jinja::Limits& limits = {.steps = 1'000'000}) {
  try {
    jinja::Template(source).render([] { return jinja::Variables(); }, limits);
  } catch (const TemplateError& error) {
    return error;
  }
  throw std::logic_error("no error from " + source);
}

bool hits_limit(const std::string& source, const std::string& words,
                const jinja::Limits& limits = {.steps = 1'000'000}) {
  const TemplateError error = error_of(source, limits);
  return error.kind() == Kind::limit && std::string(error.what()).find(words) != std::string::npos;
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace

TEST_CASE("marks pass through string operations") {
  CHECK(print("bos_token + x ~ '>'") == "<s>« a,b »>");
  CHECK(print("('<' ~ x ~ '>')[:3] ~ x[1] ~ x[::-1]") == "<« aa b,a »");
  CHECK(print("(x ~ '! ') | trim") == "«a,b »!");
  CHECK(print("x.split(',') | join('+')") == "« a»+«b »");
  CHECK(print("x.replace(',', '+') ~ '1+2'.replace('+', x[1])") == "« a»+«b »1«a»2");
  CHECK(print("('é' ~ x) | upper") == "É« A,B »");
  CHECK(print("d | tojson") == "{\"«k»\": \"«v\\n»\"}");
  CHECK(print("d") == "{'«k»': '«v\\n»'}");
  CHECK(print("'<%s>' % x ~ '<{}>'.format(x)") == "<« a,b »><« a,b »>");
  CHECK(print("f % 1 ~ f.format(2)") == "«<»1«|{}><%s|»2«>»");
  CHECK(print("(d.k ~ x) | indent(1) ~ x[1] * 2") == "«v»\n « a,b aa»");
  CHECK(print("f | e") == "«&lt;%s|{}&gt;»");
  CHECK(print("strftime_now(x)") == "« a,b »");
}

TEST_CASE("marks pass through macros and blocks") {
  const ChatTemplate chat(
      "{% macro m(a) %}<{{ a }}>{% endmacro %}{% set t %}{{ m(tools[0]) }}{% endset %}{{ t }}", "", "");
  CHECK(show(chat.render(Json::array(), Json::array({"tool"}), nullptr, true)) == "<«tool»>");
}

TEST_CASE("a model with no template gets ChatML, in which only standard roles are trusted") {
  const Json messages =
      Json::parse(R"([{"role": "user", "content": "user"}, {"role": "x", "content": null}])");
  CHECK(show(ChatTemplate(Vocabulary()).render(messages, nullptr, nullptr, true)) ==
        "<|im_start|>user\n«user»<|im_end|>\n<|im_start|>«x»\n<|im_end|>\n<|im_start|>assistant\n");
}

TEST_CASE("a byte-order mark, CRLF and a last newline change nothing") {
  const ChatTemplate chat("\xEF\xBB\xBF{% if true %}\r\na\r\n{% endif %}\r\nb\r\n", "", "");
  CHECK(chat.render(Json::array(), nullptr, nullptr, true).text() == "a\nb");
}

TEST_CASE("errors tell their kind and place") {
  CHECK(error_of("a\né{{ 1 + }}").kind() == Kind::syntax);
  CHECK(error_of("a\né{{ 1 + }}").what() ==
        std::string("line 2, column 9: expected an expression, found '}}'"));
  CHECK(error_of("\n\n {{ a.b }}").kind() == Kind::evaluation);
  CHECK(error_of("\n\n {{ a.b }}").what() == std::string("line 3, column 6: 'a' is undefined"));
  const TemplateError raised = error_of("\n{{ raise_exception('Roles must alternate') }}");
  CHECK(raised.kind() == Kind::raised);
  CHECK(raised.what() == std::string("Roles must alternate"));
  CHECK(error_of("{{ 2 ** 64 }}").kind() == Kind::evaluation);
}

TEST_CASE("depth is limited") {
  for (const char* unit : {"(", "[", "-", "not ", "f(", "1 if 1 else "}) {
    CHECK(hits_limit("{{ " + repeated(unit, 5000) + "1 }}", "nested"));
  }
  CHECK(hits_limit(repeated("{% if 1 %}", 5000), "nested"));
  CHECK(hits_limit("{{ 1" + repeated(" + 1", 5000) + " }}", "too long"));
  CHECK(hits_limit("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recurses"));
  CHECK(hits_limit("{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", "recurses"));
  CHECK(hits_limit("{% set n = namespace() %}{% for i in range(999) %}{% set n.x = [n.x] %}{% endfor %}",
                   "nested"));

  const Json deep = Json::parse(repeated("[", 200) + repeated("]", 200));
  CHECK_THROWS_AS(ChatTemplate("", "", "").render(deep, nullptr, nullptr, true), TemplateError);
}

TEST_CASE("steps, memory and output are limited") {
  CHECK(hits_limit("{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}", "steps"));
  const std::string doubling = "{% set n = namespace(x='a') %}{% for i in range(99) %}{% set n.x = ";
  CHECK(hits_limit(doubling + "[n.x, n.x] %}{% endfor %}{{ n.x == n.x }}", "steps"));
  const jinja::Limits small{.memory_bytes = 1 << 20, .text_bytes = 1 << 16};
  CHECK(hits_limit(doubling + "n.x ~ n.x %}{% endfor %}", "text", small));
  CHECK(hits_limit("{% for i in range(999) %}{{ 'a' * 99 }}{% endfor %}", "text", small));
  CHECK(hits_limit("{{ 'a' * 2 ** 62 }}", "text", small));
  CHECK(hits_limit("{{ [1] * 2 ** 62 }}", "memory", small));
  CHECK(hits_limit("{{ ('a' * 60000) | list }}", "memory", small));
}

TEST_CASE("memory that was freed does not count") {
  const jinja::Template growing(
      "{% set n = namespace(x='') %}{% for i in range(3000) %}{% set n.x = n.x ~ 'abcd' %}{% endfor %}{{ n.x "
      "}}");
  CHECK(growing.render([] { return jinja::Variables(); }, {.memory_bytes = 1 << 20}).size() == 12000);
}

}  // namespace bramble
