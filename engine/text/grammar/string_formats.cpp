#include "engine/text/grammar/string_formats.h"

#include <fmt/format.h>

#include <map>

#include "engine/text/grammar/grammar_error.h"

namespace bramble {
namespace {

// The years 1000 to 9999.
std::string date_pattern() {
  const std::string by_four = "(0[48]|[2468][048]|[13579][26])";
  const std::string leap_year = R"(([1-9]\d)" + by_four + "|([2468][048]|[13579][26])00)";
  const std::string day =
      R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
  return R"(([1-9]\d{3}-)" + day + "|" + leap_year + "-02-29)";
}

std::string time_pattern() {
  const std::string hour_and_minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  return hour_and_minute + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + hour_and_minute + ")";
}

// RFC 3339, appendix A.
std::string duration_pattern() {
  const std::string number = R"(\d{1,6})";
  const std::string time = fmt::format("T({0}H({0}M({0}S)?)?|{0}M({0}S)?|{0}S)", number);
  return fmt::format("P(({0}Y({0}M({0}D)?)?|{0}M({0}D)?|{0}D)({1})?|{1}|{0}W)", number, time);
}

// Eight groups, or at most seven around "::".
std::string ipv6_pattern() {
  const auto groups = [](int least, int most) {
    if (most == 0) return std::string();
    return fmt::format("({0}(:{0}){{{1},{2}}}){3}", "[0-9a-fA-F]{1,4}", std::max(least - 1, 0), most - 1,
                       least == 0 ? "?" : "");
  };
  std::string pattern = groups(8, 8);
  for (int before = 0; before <= 7; ++before) {
    pattern += "|" + groups(before, before) + "::" + groups(0, 7 - before);
  }
  return "(" + pattern + ")";
}

std::string uuid_pattern(std::string_view version, std::string_view variant) {
  return fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-{2}{0}{{3}}-{0}{{12}}", "[0-9a-fA-F]", version, variant);
}

std::map<std::string_view, StringFormat> known_formats() {
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string label = "[A-Za-z0-9]+(-[A-Za-z0-9]+)*";
  const std::string last_label = "[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*";
  const std::string host = fmt::format(R"(({}\.)*{})", label, last_label);
  const std::string url_part = "([A-Za-z0-9._~!$&'()*+,;=:@/?-]|%[0-9a-fA-F]{2})*";
  const std::string port = R"((:([1-9]\d{0,3}|[1-5]\d{4}))?)";
  const std::string mailbox = R"([\w%+-]+(\.[\w%+-]+)*)";
  return {
      {"date", {date_pattern()}},
      {"time", {time_pattern()}},
      {"date-time", {date_pattern() + "T" + time_pattern()}},
      {"duration", {duration_pattern()}},
      // At 64 characters in all, neither the mailbox nor a label can pass its own limit.
      {"email", {fmt::format(R"({}@({}\.)+[A-Za-z]{{2,}})", mailbox, label), 64}},
      {"hostname", {R"((?=[^.]{1,63}(\.[^.]{1,63})*$))" + host, 253}},
      {"ipv4", {fmt::format(R"({0}(\.{0}){{3}})", octet)}},
      {"ipv6", {ipv6_pattern()}},
      {"uuid", {uuid_pattern("[0-9a-fA-F]", "[0-9a-fA-F]")}},
      {"uuid4", {uuid_pattern("4", "[89abAB]")}},
      {"uri", {fmt::format("[a-z][a-z0-9+.-]*://{0}{1}([/?]{2})?(#{2})?", host, port, url_part)}},
  };
}

}  // namespace

std::optional<StringFormat> find_string_format(std::string_view name) {
  static const std::map<std::string_view, StringFormat> formats = known_formats();
  if (const auto found = formats.find(name); found != formats.end()) {
    return StringFormat{"^" + found->second.pattern + "$", found->second.most_characters};
  }
  for (const std::string_view defined : {"idn-email", "idn-hostname", "iri", "iri-reference", "json-pointer",
                                         "regex", "relative-json-pointer", "uri-reference", "uri-template"}) {
    if (name == defined) throw Unenforceable(fmt::format("is \"{}\", which is not supported", name));
  }
  return std::nullopt;
}

}  // namespace bramble
