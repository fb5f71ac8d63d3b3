#include "engine/text/jinja/printing.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <cmath>
#include <list>

#include "engine/text/utf8.h"

namespace bramble::jinja {
namespace {

std::string real_repr(double value) {
  if (std::isnan(value)) return "nan";
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

// `escape` gives a character's stand-in, or the empty string to keep it.
template <class Escape>
void write_quoted(TextBuilder& out, const MarkedText& text, std::string_view quote, Escape escape) {
  spend(text.size() / 8);
  out.append(quote);
  size_t copied = 0;
  for (size_t offset = 0; offset < text.size();) {
    const Utf8Character character = read_utf8(text.text(), offset);
    const size_t end = offset + character.size;
    if (const std::string escaped = escape(character.code); !escaped.empty()) {
      out.append(text, copied, offset);
      out.append(escaped, text.touches_mark(offset, end));
      copied = end;
    }
    offset = end;
  }
  out.append(text, copied, text.size());
  out.append(quote);
}

bool is_printable(uint32_t code) {
  if (code < 0x80) return code >= ' ' && code != 0x7F;
  const char group = utf8proc_category_string(static_cast<utf8proc_int32_t>(code))[0];
  return group != 'C' && group != 'Z';
}

void write_string_repr(TextBuilder& out, const MarkedText& text) {
  const auto has = [&](char c) { return text.text().find(c) != std::string::npos; };
  const char quote = has('\'') && !has('"') ? '"' : '\'';
  write_quoted(out, text, std::string_view(&quote, 1), [&](uint32_t code) -> std::string {
    if (code == '\\' || code == static_cast<uint32_t>(quote)) return {'\\', static_cast<char>(code)};
    if (is_printable(code)) return "";
    if (code == '\n') return "\\n";
    if (code == '\r') return "\\r";
    if (code == '\t') return "\\t";
    if (code < 0x100) return fmt::format("\\x{:02x}", code);
    return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
  });
}

void write_repr(TextBuilder& out, const Value& value) {
  std::string_view separator;
  switch (value.type()) {
    case Value::Type::undefined:
      return out.append("Undefined");
    case Value::Type::none:
      return out.append("None");
    case Value::Type::boolean:
      return out.append(value.is_true() ? "True" : "False");
    case Value::Type::integer:
      return out.append(std::to_string(value.as_integer()));
    case Value::Type::real:
      return out.append(real_repr(value.as_real()));
    case Value::Type::string:
      if (!value.is_markup()) return write_string_repr(out, value.as_text());
      out.append("Markup(");
      write_string_repr(out, value.as_text());
      return out.append(")");
    case Value::Type::list: {
      const bool tuple = value.list_kind() == ListKind::tuple;
      out.append(tuple ? "(" : "[");
      for (const Value& item : value.as_list()) {
        out.append(std::exchange(separator, ", "));
        write_repr(out, item);
      }
      return out.append(!tuple ? "]" : value.as_list().size() == 1 ? ",)" : ")");
    }
    case Value::Type::dict:
      out.append("{");
      for (const auto& [key, item] : value.as_dict()) {
        out.append(std::exchange(separator, ", "));
        write_repr(out, key);
        out.append(": ");
        write_repr(out, item);
      }
      return out.append("}");
    case Value::Type::object:
      return out.append("<" + value.type_name() + ">");
  }
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  Value finish() { return out_.finish(); }

  void write(const Value& value, size_t level) {
    if (value.is_string()) return write_string(value.as_text());
    if (value.is_dict()) return write_dict(value.as_dict(), level);
    if (!value.is_list()) return out_.append(scalar(value));
    out_.append("[");
    for (const Value& item : value.as_list()) {
      if (&item != value.as_list().data()) out_.append(style_.item_separator);
      break_line(level + 1);
      write(item, level + 1);
    }
    if (!value.as_list().empty()) break_line(level);
    out_.append("]");
  }

 private:
  static std::string scalar(const Value& value) {
    if (value.is_none()) return "null";
    if (value.type() == Value::Type::boolean) return value.is_true() ? "true" : "false";
    if (value.is_integral()) return std::to_string(value.as_integer());
    value.require_defined();
    if (!value.is_number()) throw Fault("a " + value.type_name() + " cannot be written as JSON");
    const double real = value.as_real();
    if (std::isinf(real)) return real > 0 ? "Infinity" : "-Infinity";
    return std::isnan(real) ? "NaN" : real_repr(real);
  }

  void break_line(size_t level) {
    if (!style_.indent) return;
    out_.append("\n");
    for (size_t i = 0; i < level; ++i) out_.append(*style_.indent);
  }

  void write_string(const MarkedText& text) {
    write_quoted(out_, text, "\"", [&](uint32_t code) -> std::string {
      if (code >= ' ' && code != '"' && code != '\\' && (code < 0x7F || !style_.ensure_ascii)) return "";
      const size_t index = std::u32string_view(U"\"\\\b\f\n\r\t").find(code);
      if (index != std::string::npos) return {'\\', "\"\\bfnrt"[index]};
      if (code < 0x10000) return fmt::format("\\u{:04x}", code);
      return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
    });
  }

  void write_dict(const Dict& dict, size_t level) {
    std::list<const Dict::value_type*> entries;
    for (const auto& entry : dict) entries.push_back(&entry);
    if (style_.sort_keys) {
      entries.sort([](auto* a, auto* b) { return less(a->first, b->first); });
    }
    out_.append("{");
    for (const auto* entry : entries) {
      if (entry != entries.front()) out_.append(style_.item_separator);
      break_line(level + 1);
      write_string(entry->first.is_string() ? entry->first.as_text() : MarkedText(scalar(entry->first)));
      out_.append(style_.key_separator);
      write(entry->second, level + 1);
    }
    if (!entries.empty()) break_line(level);
    out_.append("}");
  }

  const JsonStyle& style_;
  TextBuilder out_;
};

}  // namespace

Value to_string(const Value& value) {
  if (value.is_string()) return value;
  return value.is_undefined() ? Value::string("") : to_repr(value);
}

Value to_repr(const Value& value) {
  TextBuilder out;
  write_repr(out, value);
  return out.finish();
}

Value to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return writer.finish();
}

}  // namespace bramble::jinja
