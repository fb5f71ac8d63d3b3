#include "engine/text/jinja/sequence_filters.h"

#include <algorithm>
#include <charconv>
#include <list>

#include "engine/text/jinja/filters.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/strings.h"
#include "engine/text/jinja/tests.h"

namespace bramble::jinja {
namespace {

constexpr size_t by_name_only = SIZE_MAX;

List items_of(const Value& value) {
  List items = iterate(value).as_list();
  spend(items.size());
  return items;
}

// Follows a path such as "function.name" or "pair.0". None is the empty path.
Value follow(Value item, const Value& path) {
  if (path.is_none()) return item;
  if (!path.is_string()) return get_item(item, path);
  for (const Value& part : split(path.as_text(), Value::string("."), -1, Side::left)) {
    const std::string& name = part.as_string();
    int64_t index = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
    const bool numeric = error == std::errc() && end == name.data() + name.size();
    item = get_item(item, numeric ? Value::integer(index) : part);
  }
  return item;
}

// Pairs each item with what it is compared by.
Dict keyed(const List& items, const Value& path, bool case_sensitive) {
  Dict entries;
  for (const Value& item : items) {
    const Value key = follow(item, path);
    const bool folded = key.is_string() && !case_sensitive;
    entries.emplace_back(folded ? change_case(key.as_text(), Casing::lower) : key, item);
  }
  return entries;
}

// A list's sort is stable, as Python's is, and stays in bounds even if NaN upsets the order.
Value sorted(const Dict& entries, bool reverse) {
  std::list<const Dict::value_type*> order;
  for (const auto& entry : entries) order.push_back(&entry);
  order.sort([&](auto* a, auto* b) {
    if (equal(a->first, b->first)) return false;  // also for keys that have no order, such as none
    return reverse ? less(b->first, a->first) : less(a->first, b->first);
  });
  List items;
  for (const auto* entry : order) items.push_back(entry->second);
  return Value::list(std::move(items));
}

Value sort_filter(const Value& value, const Arguments& arguments) {
  return sorted(keyed(items_of(value), arguments.get(2, "attribute"), arguments.flag(1, "case_sensitive")),
                arguments.flag(0, "reverse"));
}

Value dictsort_filter(const Value& value, const Arguments& arguments) {
  const bool by_value = equal(arguments.get(1, "by"), Value::string("value"));
  const Value position = Value::integer(by_value ? 1 : 0);
  return sorted(keyed(pairs_of(value.as_dict()), position, arguments.flag(0, "case_sensitive")),
                arguments.flag(2, "reverse"));
}

Value unique_filter(const Value& value, const Arguments& arguments) {
  Dict seen;
  List items;
  for (const auto& [key, item] :
       keyed(items_of(value), arguments.get(1, "attribute"), arguments.flag(0, "case_sensitive"))) {
    if (find_entry(seen, key) != nullptr) continue;
    seen.emplace_back(key, Value());
    items.push_back(item);
  }
  return Value::list(std::move(items), ListKind::generator);
}

template <bool Largest>
Value extreme_filter(const Value& value, const Arguments& arguments) {
  const Dict entries =
      keyed(items_of(value), arguments.get(1, "attribute"), arguments.flag(0, "case_sensitive"));
  if (entries.empty()) return Value::undefined("the sequence is empty");
  return std::min_element(entries.begin(), entries.end(),
                          [](const auto& a, const auto& b) {
                            return Largest ? less(b.first, a.first) : less(a.first, b.first);
                          })
      ->second;
}

Value map_filter(const Value& value, const Arguments& arguments) {
  List items = value.is_true() ? items_of(value) : List();
  if (arguments.positional.empty()) {
    const Value fallback = arguments.get(by_name_only, "default");
    for (Value& item : items) {
      item = follow(item, arguments.required(by_name_only, "attribute"));
      if (item.is_undefined() && !fallback.is_none()) item = fallback;
    }
  } else {
    // map('map', 'map', ...) recurses once for each argument.
    if (arguments.positional.size() > max_value_depth) throw Fault("map has too many arguments");
    const Arguments rest = arguments.after(1);
    for (Value& item : items) item = apply_filter(arguments.positional[0].as_string(), item, rest);
  }
  return Value::list(std::move(items), ListKind::generator);
}

template <bool Keep, bool ByAttribute>
Value select_filter(const Value& value, const Arguments& arguments) {
  const Value path = ByAttribute ? arguments.required(0, "attribute") : Value::none();
  const Value test = arguments.get(ByAttribute ? 1 : 0, "");
  const Arguments rest = arguments.after(ByAttribute ? 2 : 1);
  List items = value.is_true() ? items_of(value) : List();
  std::erase_if(items, [&](const Value& item) {
    const Value subject = follow(item, path);
    return Keep != (test.is_none() ? subject.is_true() : apply_test(test.as_string(), subject, rest));
  });
  return Value::list(std::move(items), ListKind::generator);
}

Value join_filter(const Value& value, const Arguments& arguments) {
  const Value separator = to_string(arguments.get(0, "d", Value()));
  const List items = items_of(value);
  TextBuilder text;
  for (const Value& item : items) {
    if (&item != items.data()) text.append(separator.as_text());
    text.append(to_string(follow(item, arguments.get(1, "attribute"))).as_text());
  }
  return text.finish();
}

Value sum_filter(const Value& value, const Arguments& arguments) {
  Value sum = arguments.get(1, "start", Value::integer(0));
  for (const Value& item : items_of(value)) {
    sum = apply_binary("+", sum, follow(item, arguments.get(0, "attribute")));
  }
  return sum;
}

Value batch_filter(const Value& value, const Arguments& arguments) {
  const int64_t size = arguments.required(0, "linecount").as_integer();
  if (size < 1) throw Fault("a batch needs at least one item");
  const Value fill = arguments.get(1, "fill_with");
  List batches;
  List batch;
  for (const Value& item : items_of(value)) {
    batch.push_back(item);
    if (std::ssize(batch) == size) batches.push_back(Value::list(std::exchange(batch, {})));
  }
  if (!batch.empty()) {
    const Value missing = Value::integer(fill.is_none() ? 0 : size - std::ssize(batch));
    batches.push_back(apply_binary("+", Value::list(batch), apply_binary("*", Value::list({fill}), missing)));
  }
  return Value::list(std::move(batches), ListKind::generator);
}

template <bool First>
Value end_filter(const Value& value, const Arguments& /*arguments*/) {
  const Value items = iterate(value);
  if (items.as_list().empty()) return Value::undefined("the sequence is empty");
  return First ? items.as_list().front() : items.as_list().back();
}

Value reverse_filter(const Value& value, const Arguments& /*arguments*/) {
  if (value.is_string()) return get_slice(value, Value::none(), Value::none(), Value::integer(-1));
  List items = items_of(value);
  std::reverse(items.begin(), items.end());
  return Value::list(std::move(items), ListKind::generator);
}

Value items_filter(const Value& value, const Arguments& /*arguments*/) {
  return Value::list(value.is_undefined() ? List() : pairs_of(value.as_dict()), ListKind::generator);
}

Value length_filter(const Value& value, const Arguments& /*arguments*/) {
  return Value::count(length_of(value));
}

constexpr Builtin sequence_filters[] = {
    {"batch", batch_filter},
    {"count", length_filter},
    {"dictsort", dictsort_filter},
    {"first", end_filter<true>},
    {"items", items_filter},
    {"join", join_filter},
    {"last", end_filter<false>},
    {"length", length_filter},
    {"list", [](const Value& value, const Arguments&) { return Value::list(items_of(value)); }},
    {"map", map_filter},
    {"max", extreme_filter<true>},
    {"min", extreme_filter<false>},
    {"reject", select_filter<false, false>},
    {"rejectattr", select_filter<false, true>},
    {"reverse", reverse_filter},
    {"select", select_filter<true, false>},
    {"selectattr", select_filter<true, true>},
    {"sort", sort_filter},
    {"sum", sum_filter},
    {"unique", unique_filter},
};

}  // namespace

const Builtin* find_sequence_filter(std::string_view name) {
  return find_named(sequence_filters, name);
}

}  // namespace bramble::jinja
