#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "engine/io/json_line.h"
#include "engine/sources/ollama/size.h"
#include "engine/sources/ollama/store.h"
#include "server/commands/commands.h"
#include "server/commands/process/byte_count.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/commands/process/terminal.h"
#include "server/commands/store/verdict.h"
#include "server/settings/settings.h"

namespace bramble {
namespace {

struct StoredModel {
  std::string name;
  std::optional<uint64_t> bytes;
  std::optional<uint64_t> freeable_bytes;  // nothing for Ollama's
  ModelVerdict verdict;
};

struct StoredModels {
  std::vector<StoredModel> models;
  std::vector<std::string> failures;  // of whole folders
};

std::optional<uint64_t> size_in_ollama(const std::string& name) {
  try {
    return ollama::stored_bytes(name);
  } catch (const std::exception&) {
    return std::nullopt;  // the verdict says why
  }
}

StoredModels find_stored_models(const Settings& settings, const std::stop_token& stop) {
  const hub::Inventory cache = hub::take_inventory(settings.cache_dir);
  StoredModels found{.failures = cache.failures};
  for (const hub::CachedModel& model : cache.models) {
    if (stop.stop_requested()) break;
    found.models.push_back({to_string(model.name), model.bytes, model.freeable_bytes, judge_download(model)});
  }
  const ollama::StoredNames store = ollama::stored_names();
  found.failures.insert(found.failures.end(), store.denials.begin(), store.denials.end());
  for (const std::string& name : store.names) {
    if (stop.stop_requested()) break;
    const std::string model = "ollama:" + name;
    found.models.push_back({model, size_in_ollama(name), std::nullopt, judge_local_model(model)});
  }
  return found;
}

// Also in a pipe, where a newline in a name would forge a row.
std::string as_cell(std::string_view text) {
  std::string cell = without_controls(text);
  std::ranges::replace_if(cell, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
  return cell;
}

std::string size_cell(std::optional<uint64_t> bytes) {
  if (!bytes) return "-";
  return *bytes == 0 ? "0" : byte_count(static_cast<double>(*bytes));
}

std::string stored_models_as_table(const StoredModels& found) {
  std::vector<std::array<std::string, 5>> rows{{"NAME", "SIZE", "RM FREES", "KIND", "RUNS"}};
  size_t width = rows[0][0].size();
  for (const StoredModel& model : found.models) {
    const ModelVerdict& verdict = model.verdict;
    rows.push_back({as_cell(model.name), size_cell(model.bytes), size_cell(model.freeable_bytes),
                    verdict.kind.empty() ? "-" : verdict.kind, as_cell(verdict.answer)});
    width = std::max(width, rows.back()[0].size());
  }
  std::string text;
  for (const auto& [name, size, frees, kind, runs] : rows) {
    text += fmt::format("{:<{}}  {:>9}  {:>9}  {:<9}  {}\n", name, width, size, frees, kind, runs);
  }
  return text;
}

std::string stored_models_as_json(const StoredModels& found) {
  using ListJson = nlohmann::ordered_json;
  const auto number = [](std::optional<uint64_t> value) { return value ? ListJson(*value) : ListJson(); };
  const auto text = [](const std::string& value) { return value.empty() ? ListJson() : ListJson(value); };
  ListJson models = ListJson::array();
  for (const StoredModel& model : found.models) {
    models.push_back({{"name", model.name},
                      {"size_bytes", number(model.bytes)},
                      {"freeable_bytes", number(model.freeable_bytes)},
                      {"kind", text(model.verdict.kind)},
                      {"status", model.verdict.status},
                      {"error", text(model.verdict.error)},
                      {"weight_bytes", number(model.verdict.weight_bytes)}});
  }
  return json_line(ListJson{{"models", models}, {"errors", found.failures}}) + "\n";
}

}  // namespace

void run_list(const Settings& settings) {
  quieten_log();  // opening a model logs what matters only to running it
  run_interruptible([&](const std::stop_token& stop) {
    const StoredModels found = find_stored_models(settings, stop);
    if (stop.stop_requested()) return;
    if (settings.json) {
      print_result(stored_models_as_json(found));
      return;
    }
    print_result(stored_models_as_table(found));
    for (const std::string& failure : found.failures) print_aside(as_cell(failure) + "\n");
    if (found.models.empty() && found.failures.empty()) {
      print_aside(fmt::format(
          "There are no models in {} or in Ollama's store. `bramble pull OWNER/NAME` downloads one.\n",
          settings.cache_dir.string()));
    }
  });
}

}  // namespace bramble
