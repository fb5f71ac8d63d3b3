#include "engine/text/jinja/loop.h"

#include "engine/text/jinja/printing.h"

namespace bramble::jinja {

Loop::Loop(Value items, size_t level, Recursion recursion)
    : items_(std::move(items)), level_(level), recursion_(std::move(recursion)) {}

std::optional<Value> Loop::attribute(std::string_view name) {
  const List& items = items_.as_list();
  if (name == "index0") return Value::count(index_);
  if (name == "index") return Value::count(index_ + 1);
  if (name == "first") return Value::boolean(index_ == 0);
  if (name == "last") return Value::boolean(index_ + 1 == items.size());
  if (name == "length") return Value::count(items.size());
  if (name == "revindex0") return Value::count(items.size() - index_ - 1);
  if (name == "revindex") return Value::count(items.size() - index_);
  if (name == "depth0") return Value::count(level_);
  if (name == "depth") return Value::count(level_ + 1);
  if (name == "previtem" && index_ > 0) return items[index_ - 1];
  if (name == "nextitem" && index_ + 1 < items.size()) return items[index_ + 1];
  if (name != "cycle" && name != "changed") return std::nullopt;
  return Value::function(
      [self = shared_from_this(), cycles = name == "cycle"](const Arguments& arguments) {
        return cycles ? self->cycle(arguments) : self->changed(arguments);
      },
      depth() + 1);
}

Value Loop::call(const Arguments& arguments) {
  if (!recursion_) throw Fault("only a loop marked 'recursive' can be called");
  return recursion_(arguments.required(0, "iterable"));
}

Value Loop::cycle(const Arguments& arguments) const {
  if (arguments.positional.empty()) throw Fault("there is nothing to cycle through");
  return arguments.positional[index_ % arguments.positional.size()];
}

Value Loop::changed(const Arguments& arguments) {
  const Value before = std::exchange(last_seen_, to_repr(Value::list(arguments.positional)));
  return Value::boolean(!equal(before, last_seen_));
}

}  // namespace bramble::jinja
