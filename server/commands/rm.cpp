#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/io/file.h"
#include "engine/io/model_error.h"
#include "engine/io/parsing.h"
#include "engine/sources/hub/model_cache.h"
#include "engine/sources/hub/removal.h"
#include "engine/sources/ollama/store.h"
#include "server/commands/commands.h"
#include "server/commands/process/byte_count.h"
#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/settings/nearest.h"
#include "server/settings/settings.h"

namespace bramble {
namespace {

// What Ollama calls the model, if it is one of Ollama's.
std::optional<std::string> name_in_ollama(const std::string& typed) {
  if (typed.starts_with("ollama:")) return typed.substr(typed.find(':') + 1);
  const std::set<std::string> names = ollama::stored_names().names;
  if (names.contains(typed) || names.contains(typed + ":latest")) return typed;
  return std::nullopt;
}

std::string why_not_removed(const std::string& typed, const std::optional<hub::Name>& name,
                            const std::filesystem::path& cache_dir) {
  std::vector<std::string> known;
  std::vector<std::string> variants;  // of the same repository
  for (const hub::CachedModel& model : hub::take_inventory(cache_dir).models) {
    known.push_back(to_string(model.name));
    if (name && model.name.repository() == name->repository()) variants.push_back(known.back());
  }
  const std::string unknown =
      fmt::format("{} is not among the downloads in {}", quote(typed), cache_dir.string());
  if (!variants.empty()) return fmt::format("{}; did you mean '{}'?", unknown, fmt::join(variants, "' or '"));
  if (const std::optional<std::string> theirs = name_in_ollama(typed)) {
    return fmt::format("Bramble never changes Ollama's store; run `ollama rm {}`", *theirs);
  }
  if (!is_absent(typed) || typed.starts_with('/') || typed.starts_with('.')) {
    return fmt::format(
        "{} is a path, and 'bramble rm' deletes only downloads, by the names that 'bramble list' shows",
        quote(typed));
  }
  if (name && is_folder(hub::hugging_face_cache(*name))) {
    return fmt::format(
        "{0} is only in Hugging Face's cache, which Bramble never changes; run `hf cache rm model/{0}`",
        name->repository());
  }
  const std::optional<std::string> meant = nearest(typed, known);
  return fmt::format("{}; {}", unknown,
                     meant ? fmt::format("did you mean '{}'?", *meant) : "see 'bramble list'");
}

std::string removal_report(const hub::CachedModel& model) {
  const auto size = [](uint64_t bytes) { return byte_count(static_cast<double>(bytes)); };
  std::string text =
      fmt::format("deleted {}, which freed {}\n", to_string(model.name), size(model.freeable_bytes));
  if (model.bytes > model.freeable_bytes + model.linked_bytes) {
    text += fmt::format("  {} stay, as another model uses the same files\n",
                        size(model.bytes - model.freeable_bytes - model.linked_bytes));
  }
  if (model.linked_bytes > 0) {
    text += fmt::format("  {} stay, as they were only linked to", size(model.linked_bytes));
    if (is_folder(hub::hugging_face_cache(model.name))) {
      text += fmt::format("; `hf cache rm model/{}` deletes Hugging Face's copy", model.name.repository());
    }
    text += "\n";
  }
  return text;
}

}  // namespace

void run_rm(const Settings& settings) {
  if (settings.models_to_remove.empty()) {
    throw UsageError("no model was given; use 'bramble rm NAME', with a name that 'bramble list' shows");
  }
  run_interruptible([&](const std::stop_token& stop) {
    for (const std::string& typed : settings.models_to_remove) {
      if (stop.stop_requested()) return;
      const std::optional<hub::Name> name = hub::parse_name(typed);
      const auto removed = name ? hub::remove_model(settings.cache_dir, *name, stop) : std::nullopt;
      if (!removed) throw ModelError(why_not_removed(typed, name, settings.cache_dir));
      print_result(removal_report(*removed));
    }
  });
}

}  // namespace bramble
