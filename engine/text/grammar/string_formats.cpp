#include "engine/text/grammar/string_formats.h"

#include <fmt/format.h>

#include <map>

#include "engine/text/grammar/grammar_error.h"

namespace bramble {
namespace {

// The years up to 9999, from 1000 or from 1.
std::string date_pattern(bool has_early_years) {
  const std::string by_four = "(0[48]|[2468][048]|[13579][26])";
  const std::string year =
      has_early_years ? R"(([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9]))" : R"([1-9]\d{3})";
  const std::string leap_year = has_early_years ? fmt::format(R"((\d\d{0}|{0}00))", by_four)
                                                : R"(([1-9]\d)" + by_four + "|([2468][048]|[13579][26])00)";
  const std::string day =
      R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
  return "(" + year + "-" + day + "|" + leap_year + "-02-29)";
}

// It ends with the zone, as a group.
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

std::string ipv4_pattern() {
  return fmt::format(R"({0}(\.{0}){{3}})", R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))");
}

std::map<std::string_view, StringFormat> known_formats() {
  const std::string label = "[A-Za-z0-9]+(-[A-Za-z0-9]+)*";
  const std::string last_label = "[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*";
  const std::string host = fmt::format(R"(({}\.)*{})", label, last_label);
  const std::string url_part = "([A-Za-z0-9._~!$&'()*+,;=:@/?-]|%[0-9a-fA-F]{2})*";
  const std::string port = R"((:([1-9]\d{0,3}|[1-5]\d{4}))?)";
  const std::string mailbox = R"([\w%+-]+(\.[\w%+-]+)*)";
  return {
      {"date", {date_pattern(false)}},
      {"time", {time_pattern()}},
      {"date-time", {date_pattern(false) + "T" + time_pattern()}},
      {"duration", {duration_pattern()}},
      // At 64 characters in all, neither the mailbox nor a label can pass its own limit.
      {"email", {fmt::format(R"({}@({}\.)+[A-Za-z]{{2,}})", mailbox, label), 64}},
      {"hostname", {R"((?=[^.]{1,63}(\.[^.]{1,63})*$))" + host, 253}},
      {"ipv4", {ipv4_pattern()}},
      {"ipv6", {ipv6_pattern()}},
      {"uuid", {uuid_pattern("[0-9a-fA-F]", "[0-9a-fA-F]")}},
      {"uuid4", {uuid_pattern("4", "[89abAB]")}},
      {"uri", {fmt::format("[a-z][a-z0-9+.-]*://{0}{1}([/?]{2})?(#{2})?", host, port, url_part)}},
  };
}

// RFC 3986, with the characters beyond ASCII that browsers take.
std::string any_uri_pattern(const std::string& beyond_ascii) {
  const auto one_of = [&](std::string_view more) {
    return fmt::format("([A-Za-z0-9._~!$&'()*+,;={}{}-]|%[0-9a-fA-F]{{2}})", more, beyond_ascii);
  };
  const std::string port = R"((:(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?)";
  const std::string authority =
      fmt::format(R"(({}+@)?([A-Za-z0-9._{}-]+|\[{}\]){})", one_of(":"), beyond_ascii, ipv6_pattern(), port);
  const std::string rest = one_of(":@/?") + "*";
  return fmt::format("[A-Za-z][A-Za-z0-9+.-]*:(//{0}([/?]{1})?|(///|/?{2}){1})(#{1})?", authority, rest,
                     one_of(":@"));
}

std::map<std::string_view, StringFormat> guide_formats() {
  const std::string beyond_ascii = "\u00A1-\U0010FFFF";
  const auto label = [](const std::string& more) {
    return fmt::format("[A-Za-z0-9{0}]+(-+[A-Za-z0-9{0}]+)*", more);
  };
  const std::string atom = fmt::format("[\\w!#$%&'*+/=?^`{{|}}~{}-]+", beyond_ascii);
  // ISO 8601: any of the units may be left out, but not all.
  const std::string hours = R"((T(\d{1,6}H)?(\d{1,6}M)?(\d{1,9}(\.\d{1,9})?S)?)?)";
  std::map<std::string_view, StringFormat> formats{
      {"date", {date_pattern(true)}},
      {"time", {time_pattern() + "?"}},
      {"date-time", {date_pattern(true) + "T" + time_pattern() + "?"}},
      {"duration", {R"((?!.*[PT]$)-?P((\d{1,6}Y)?(\d{1,6}M)?(\d{1,6}D)?)" + hours + R"(|\d{1,6}W))"}},
      {"email", {fmt::format(R"((?=[^@]{{1,64}}@){0}(\.{0})*@({1}\.)+{1})", atom, label(beyond_ascii)), 254}},
      {"hostname", {fmt::format(R"((?=[^.]{{1,63}}(\.[^.]{{1,63}})*$)({0}\.)*{0})", label("")), 253}},
      {"ipv6", {fmt::format("({}|::([fF]{{4}}:)?{})", ipv6_pattern(), ipv4_pattern())}},
      {"uri", {any_uri_pattern(beyond_ascii)}},
  };
  formats.merge(known_formats());
  return formats;
}

}  // namespace

std::optional<StringFormat> find_string_format(std::string_view name, SchemaUse use) {
  static const std::map<std::string_view, StringFormat> for_strict = known_formats();
  static const std::map<std::string_view, StringFormat> for_guides = guide_formats();
  const std::map<std::string_view, StringFormat>& formats =
      use == SchemaUse::strict ? for_strict : for_guides;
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
