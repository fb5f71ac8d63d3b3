#include "engine/text/jinja/globals.h"

#include <ctime>

#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"

namespace bramble::jinja {
namespace {

constexpr size_t max_range = 100'000;  // as in Jinja2's sandbox

class Namespace final : public Object {
 public:
  std::string_view type_name() const override { return "Namespace"; }

  std::optional<Value> attribute(std::string_view name) override {
    spend_on_bytes(name.size());
    const auto entry = attributes_.find(name);
    return entry == attributes_.end() ? std::nullopt : std::optional(entry->second);
  }

  void set_attribute(const std::string& name, const Value& value) override {
    if (attributes_.insert_or_assign(name, value).second) allocation_.grow(entry_bytes + name.size());
  }

 private:
  static constexpr size_t entry_bytes = 128;

  Variables attributes_;
  Allocation allocation_{entry_bytes};
};

class Cycler final : public Object, public std::enable_shared_from_this<Cycler> {
 public:
  explicit Cycler(const List& items) : items_(Value::list(items)) {
    if (items.empty()) throw Fault("there is nothing to cycle through");
  }

  std::string_view type_name() const override { return "Cycler"; }
  size_t depth() const override { return items_.depth(); }

  std::optional<Value> attribute(std::string_view name) override {
    if (name == "current") return current();
    if (name != "next" && name != "reset") return std::nullopt;
    return Value::function(
        [self = shared_from_this(), resets = name == "reset"](const Arguments&) {
          const Value item = self->current();
          self->calls_ = resets ? 0 : self->calls_ + 1;
          return resets ? Value::none() : item;
        },
        depth() + 1);
  }

 private:
  Value current() const { return items_.as_list()[calls_ % items_.as_list().size()]; }

  Value items_;
  size_t calls_ = 0;
};

Value make_cycler(const Arguments& arguments) {
  return Value::object(std::make_shared<Cycler>(arguments.positional));
}

Value make_dict(const Arguments& arguments) {
  Dict entries;
  const Value source = arguments.positional.empty() ? Value() : arguments.positional[0];
  if (source.is_dict()) {
    entries = source.as_dict();
  } else {
    const Value pairs = iterate(source);
    for (const Value& pair : pairs.as_list()) {
      if (pair.as_list().size() != 2) throw Fault("dict needs pairs of a key and a value");
      set_entry(entries, pair.as_list()[0], pair.as_list()[1]);
    }
  }
  for (const auto& [name, value] : arguments.keywords) set_entry(entries, Value::string(name), value);
  return Value::dict(std::move(entries));
}

Value make_range(const Arguments& arguments) {
  const bool has_start = arguments.positional.size() > 1;
  const int64_t stop = arguments.required(has_start ? 1 : 0, "stop").as_integer();
  const int64_t step = arguments.integer(2, "step", 1);
  if (step == 0) throw Fault("a range's step cannot be zero");
  List items;
  for (int64_t i = has_start ? arguments.positional[0].as_integer() : 0; step > 0 ? i < stop : i > stop;) {
    if (items.size() == max_range) throw Fault("a range has over 100000 items", TemplateError::Kind::limit);
    items.push_back(Value::integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return Value::list(std::move(items));
}

Value make_joiner(const Arguments& arguments) {
  const Value separator = arguments.get(0, "sep", Value::string(", "));
  return Value::function(
      [separator, used = false](const Arguments&) mutable {
        return std::exchange(used, true) ? separator : Value::string("");
      },
      separator.depth());
}

Value raise_exception(const Arguments& arguments) {
  throw Fault(to_string(arguments.required(0, "message")).as_string(), TemplateError::Kind::raised);
}

Value format_local_time(const Arguments& arguments) {
  const MarkedText& format = arguments.required(0, "format").as_text();
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  spend_on_bytes(format.size());
  std::string text(1024, '\0');
  text.resize(std::strftime(text.data(), text.size(), format.text().c_str(), &local));
  return Value::string(MarkedText(std::move(text), !format.marks().empty()));
}

}  // namespace

Variables Globals::functions() {
  const auto make_namespace = [this](const Arguments& arguments) {
    Object& created = *namespaces_.emplace_back(std::make_unique<Namespace>());
    const Value initial = make_dict(arguments);
    for (const auto& [name, value] : initial.as_dict()) created.set_attribute(name.as_string(), value);
    return Value::object(std::shared_ptr<Object>(std::shared_ptr<void>(), &created));
  };
  return {
      {"cycler", Value::function(make_cycler)},
      {"dict", Value::function(make_dict)},
      {"joiner", Value::function(make_joiner)},
      {"namespace", Value::function(make_namespace)},
      {"raise_exception", Value::function(raise_exception)},
      {"range", Value::function(make_range)},
      {"strftime_now", Value::function(format_local_time)},
  };
}

}  // namespace bramble::jinja
