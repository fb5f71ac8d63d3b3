#include "engine/text/jinja/value.h"

#include <algorithm>
#include <bit>

namespace bramble::jinja {
namespace {

constexpr size_t payload_overhead = 128;  // bytes: the control block, the headers and malloc's own

template <class Contents, class Tag = bool>
struct Payload {
  Payload(Contents given, size_t bytes, Tag given_tag = {})
      : contents(std::move(given)), tag(given_tag), allocation(payload_overhead + bytes) {}

  Contents contents;
  Tag tag;
  Allocation allocation;
};
using UndefinedPayload = Payload<std::string>;
using StringPayload = Payload<MarkedText>;
using ListPayload = Payload<List, ListKind>;
using DictPayload = Payload<Dict>;

class Function final : public Object {
 public:
  Function(std::function<Value(const Arguments&)> body, size_t depth)
      : body_(std::move(body)), depth_(depth) {}
  std::string_view type_name() const override { return "function"; }
  Value call(const Arguments& arguments) override { return body_(arguments); }
  size_t depth() const override { return depth_; }

 private:
  std::function<Value(const Arguments&)> body_;
  size_t depth_;
  Allocation allocation_{payload_overhead};
};

bool equal_dicts(const Dict& a, const Dict& b) {
  return a.size() == b.size() && std::all_of(a.begin(), a.end(), [&](const auto& entry) {
           const Value* other = find_entry(b, entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

}  // namespace

Value::Value(Type type, std::shared_ptr<void> payload, size_t depth)
    : type_(type), depth_(static_cast<uint32_t>(depth)), payload_(std::move(payload)) {
  if (depth > max_value_depth) throw Fault("a value is nested too deeply", TemplateError::Kind::limit);
}

Value Value::undefined(std::string reason) {
  const size_t bytes = reason.size();
  return {Type::undefined, std::make_shared<UndefinedPayload>(std::move(reason), bytes), 0};
}

Value Value::none() {
  return {Type::none, nullptr, 0};
}

Value Value::boolean(bool value) {
  Value result = integer(value ? 1 : 0);
  result.type_ = Type::boolean;
  return result;
}

Value Value::integer(int64_t value) {
  Value result(Type::integer, nullptr, 0);
  result.bits_ = value;
  return result;
}

Value Value::real(double value) {
  Value result(Type::real, nullptr, 0);
  result.bits_ = std::bit_cast<int64_t>(value);
  return result;
}

Value Value::string(MarkedText text, bool markup) {
  check_text_size(text.size());
  const size_t bytes = text.size() + text.marks().size() * sizeof(MarkedText::Range);
  return {Type::string, std::make_shared<StringPayload>(std::move(text), bytes, markup), 0};
}

Value Value::list(List items, ListKind kind) {
  size_t depth = 0;
  for (const Value& item : items) depth = std::max(depth, item.depth());
  const size_t bytes = items.capacity() * sizeof(Value);
  return {Type::list, std::make_shared<ListPayload>(std::move(items), bytes, kind), depth + 1};
}

Value Value::dict(Dict entries) {
  size_t depth = 0;
  for (const auto& [key, value] : entries) depth = std::max({depth, key.depth(), value.depth()});
  const size_t bytes = entries.capacity() * sizeof(Dict::value_type);
  return {Type::dict, std::make_shared<DictPayload>(std::move(entries), bytes), depth + 1};
}

Value Value::object(std::shared_ptr<Object> object) {
  const size_t depth = object->depth() + 1;
  return {Type::object, std::move(object), depth};
}

Value Value::function(std::function<Value(const Arguments&)> body, size_t depth) {
  return object(std::make_shared<Function>(std::move(body), depth));
}

bool Value::is_markup() const {
  return is_string() && static_cast<const StringPayload*>(payload_.get())->tag;
}

bool Value::is_true() const {
  if (is_number()) return as_real() != 0;
  if (is_string()) return !as_text().empty();
  if (is_list()) return !as_list().empty() || list_kind() == ListKind::generator;
  if (is_dict()) return !as_dict().empty();
  return type_ == Type::object;
}

std::string Value::type_name() const {
  constexpr const char* types[] = {"Undefined", "NoneType", "bool", "int", "float", "str", "list", "dict"};
  constexpr const char* lists[] = {"list", "tuple", "generator"};
  if (type_ == Type::object) return std::string(as_object().type_name());
  return is_list() ? lists[static_cast<size_t>(list_kind())] : types[static_cast<size_t>(type_)];
}

void Value::require_defined() const {
  if (!is_undefined()) return;
  throw Fault(payload_ ? static_cast<const UndefinedPayload*>(payload_.get())->contents
                       : "a value is undefined");
}

void Value::mismatch(const char* expected) const {
  require_defined();
  throw Fault(std::string("expected ") + expected + ", not " + type_name());
}

int64_t Value::as_integer() const {
  if (!is_integral()) mismatch("an integer");
  return bits_;
}

double Value::as_real() const {
  if (!is_number()) mismatch("a number");
  return is_integral() ? static_cast<double>(bits_) : std::bit_cast<double>(bits_);
}

const MarkedText& Value::as_text() const {
  if (!is_string()) mismatch("a string");
  return static_cast<const StringPayload*>(payload_.get())->contents;
}

const List& Value::as_list() const {
  if (!is_list()) mismatch("a list");
  return static_cast<const ListPayload*>(payload_.get())->contents;
}

ListKind Value::list_kind() const {
  if (!is_list()) mismatch("a list");
  return static_cast<const ListPayload*>(payload_.get())->tag;
}

const Dict& Value::as_dict() const {
  if (!is_dict()) mismatch("a mapping");
  return static_cast<const DictPayload*>(payload_.get())->contents;
}

Object& Value::as_object() const {
  if (type_ != Type::object) mismatch("a function or a namespace");
  return *static_cast<Object*>(payload_.get());
}

const Value* Arguments::find(size_t position, std::string_view name) const {
  if (position < positional.size()) return &positional[position];
  for (const auto& [keyword, value] : keywords) {
    spend(1 + name.size() / 64);
    if (keyword == name) return &value;
  }
  return nullptr;
}

const Value& Arguments::required(size_t position, std::string_view name) const {
  const Value* value = find(position, name);
  if (value == nullptr) throw Fault("the argument '" + std::string(name) + "' is missing");
  return *value;
}

Value Arguments::get(size_t position, std::string_view name, const Value& fallback) const {
  const Value* value = find(position, name);
  return value != nullptr ? *value : fallback;
}

int64_t Arguments::integer(size_t position, std::string_view name, int64_t fallback) const {
  const Value value = get(position, name);
  return value.is_none() ? fallback : value.as_integer();
}

Arguments Arguments::after(size_t count) const {
  spend(positional.size());
  for (const auto& keyword : keywords) spend(1 + keyword.first.size() / 64);
  const auto skipped = static_cast<ptrdiff_t>(std::min(count, positional.size()));
  return {List(positional.begin() + skipped, positional.end()), keywords};
}

std::optional<Value> Object::attribute(std::string_view /*name*/) {
  return std::nullopt;
}

void Object::set_attribute(const std::string& /*name*/, const Value& /*value*/) {
  throw Fault("only a namespace's attributes can be set");
}

Value Object::call(const Arguments& /*arguments*/) {
  throw Fault("a " + std::string(type_name()) + " cannot be called");
}

void TextBuilder::append(std::string_view text, bool marked) {
  const size_t marks = text_.marks().size();
  check_text_size(text_.size() + text.size());
  text_.append(text, marked);
  spend(1);
  allocation_.grow(text.size() + (text_.marks().size() - marks) * sizeof(MarkedText::Range));
}

void TextBuilder::append(const MarkedText& text, size_t begin, size_t end) {
  const size_t marks = text_.marks().size();
  check_text_size(text_.size() + end - begin);
  text_.append(text, begin, end);
  spend(1);
  allocation_.grow(end - begin + (text_.marks().size() - marks) * sizeof(MarkedText::Range));
}

bool equal(const Value& a, const Value& b) {
  spend(1);
  if (a.is_integral() && b.is_integral()) return a.as_integer() == b.as_integer();
  if (a.is_number() && b.is_number()) return a.as_real() == b.as_real();
  if (a.type() != b.type()) return false;
  if (a.is_string()) {
    spend_on_bytes(std::min(a.as_text().size(), b.as_text().size()));
    return a.as_string() == b.as_string();
  }
  if (a.is_list()) {
    return a.list_kind() == b.list_kind() && std::equal(a.as_list().begin(), a.as_list().end(),
                                                        b.as_list().begin(), b.as_list().end(), jinja::equal);
  }
  if (a.is_dict()) return equal_dicts(a.as_dict(), b.as_dict());
  return a.type() != Value::Type::object || &a.as_object() == &b.as_object();
}

bool less(const Value& a, const Value& b) {
  spend(1);
  if (a.is_integral() && b.is_integral()) return a.as_integer() < b.as_integer();
  if (a.is_number() && b.is_number()) return a.as_real() < b.as_real();
  if (a.is_string() && b.is_string()) {
    spend_on_bytes(std::min(a.as_text().size(), b.as_text().size()));
    return a.as_string() < b.as_string();
  }
  if (a.is_list() && b.is_list()) {
    const List& left = a.as_list();
    const List& right = b.as_list();
    const auto [i, j] = std::mismatch(left.begin(), left.end(), right.begin(), right.end(), jinja::equal);
    return j != right.end() && (i == left.end() || less(*i, *j));
  }
  a.require_defined();
  b.require_defined();
  throw Fault("cannot order " + a.type_name() + " and " + b.type_name());
}

const Value* find_entry(const Dict& dict, const Value& key) {
  for (const auto& entry : dict) {
    if (equal(entry.first, key)) return &entry.second;
  }
  return nullptr;
}

void set_entry(Dict& dict, const Value& key, const Value& value) {
  for (auto& entry : dict) {
    if (equal(entry.first, key)) {
      entry.second = value;
      return;
    }
  }
  dict.emplace_back(key, value);
}

}  // namespace bramble::jinja
