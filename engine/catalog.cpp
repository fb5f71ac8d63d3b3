#include "engine/catalog.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "engine/io/letter_case.h"
#include "engine/model/evaluator.h"

namespace bramble {
namespace {

// Only its files can tell, but a request for the default embedding model must not download a chat model.
ModelKind kind_suggested_by(const std::string& name) {
  const std::string text = lower_case(name);
  const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  if (has("rerank") || has("cross-encoder")) return ModelKind::reranker;
  constexpr std::array signs{"embed", "sentence-transformers/", "minilm", "bge-", "e5-", "gte-"};
  return std::ranges::any_of(signs, has) ? ModelKind::embedding : ModelKind::chat;
}

// Ollama's clients add this tag to a name that has none, and llama-server's name a model by its file.
std::string plain_name(std::string_view name) {
  for (const std::string_view ending : {":latest", ".gguf"}) {
    if (name.ends_with(ending)) name.remove_suffix(ending.size());
  }
  return lower_case(std::string(name));
}

// 0 for the id itself, and more for each way to shorten it.
std::optional<size_t> distance_of(std::string_view name, const std::string& id) {
  const std::string wanted = plain_name(name);
  const std::string whole = plain_name(id);
  const std::string last = whole.substr(whole.rfind('/') + 1);
  const std::array forms{whole, last, whole.substr(0, whole.rfind(':')), last.substr(0, last.rfind(':'))};
  const auto* found = std::ranges::find(forms, wanted);
  if (found == forms.end()) return std::nullopt;
  return name == id ? 0 : 1 + (found - forms.begin());
}

}  // namespace

ModelCatalog::ModelCatalog(std::unique_ptr<HostedModel> first, std::vector<ListedModel> others) {
  CatalogEntry entry{summarize(*first)};
  slots_.push_back({.entry = std::move(entry), .model = std::move(first)});
  for (ListedModel& listed : others) add(std::move(listed));
}

ModelCatalog::~ModelCatalog() {
  closing_.request_stop();
  for (const Slot& slot : slots_) {
    if (slot.opening.valid()) slot.opening.wait();
  }
}

// The model is not kept open, as a vocabulary takes tens of megabytes.
void ModelCatalog::add(ListedModel listed) {
  CatalogEntry entry{{.name = listed.name, .kind = kind_suggested_by(listed.name)}};
  try {
    if (!listed.needs_download) entry.summary = summarize(HostedModel(listed.open({})));
  } catch (const std::exception& error) {
    spdlog::warn("{}", error.what());
    entry.state = ModelState::failed;
    entry.problem = error.what();
  }
  const auto is_same = [&](const Slot& slot) {
    const ModelSummary& other = slot.entry.summary;
    return other.name == entry.summary.name && other.digest == entry.summary.digest;
  };
  if (std::ranges::any_of(slots_, is_same)) return;
  const auto has_its_name = [&](const Slot& slot) { return slot.entry.summary.name == entry.summary.name; };
  const std::string name = entry.summary.name;
  for (size_t number = 2; std::ranges::any_of(slots_, has_its_name); ++number) {
    entry.summary.name = fmt::format("{}-{}", name, number);
  }
  listed.name = entry.summary.name;
  const bool has_failed = entry.state == ModelState::failed;
  slots_.push_back({.listed = std::move(listed), .entry = std::move(entry), .failed_at_start = has_failed});
}

CatalogEntry ModelCatalog::entry(size_t slot) const {
  const std::lock_guard lock(mutex_);
  CatalogEntry entry = slots_[slot].entry;
  if (slots_[slot].model) entry.context = slots_[slot].model->context;
  return entry;
}

std::vector<CatalogEntry> ModelCatalog::entries() const {
  std::vector<CatalogEntry> all(size());
  for (size_t slot = 0; slot < all.size(); ++slot) all[slot] = entry(slot);
  return all;
}

std::optional<size_t> ModelCatalog::find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  std::optional<size_t> best;
  size_t least = SIZE_MAX;
  for (size_t slot = 0; slot < size(); ++slot) {
    const size_t distance = distance_of(name, slots_[slot].entry.summary.name).value_or(SIZE_MAX);
    if (distance < least) best = slot;
    least = std::min(least, distance);
  }
  return best;
}

std::optional<size_t> ModelCatalog::first_of(ModelKind kind) const {
  const std::lock_guard lock(mutex_);
  std::optional<size_t> first;
  for (size_t slot = 0; slot < size(); ++slot) {
    if (slots_[slot].entry.summary.kind != kind) continue;
    if (!slots_[slot].failed_at_start) return slot;
    if (!first) first = slot;
  }
  return first;
}

HostedModel* ModelCatalog::model(size_t slot) const {
  const std::lock_guard lock(mutex_);
  return slots_[slot].model.get();
}

std::shared_future<void> ModelCatalog::open(size_t slot) {
  const std::lock_guard lock(mutex_);
  Slot& wanted = slots_[slot];
  const bool has_ended = !wanted.opening.valid() ||
                         wanted.opening.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (has_ended) wanted.opening = std::async(std::launch::async, [this, slot] { open_now(slot); });
  return wanted.opening;
}

void ModelCatalog::open_now(size_t slot) try {
  if (model(slot) != nullptr) return;
  set_state(slot, ModelState::loading);
  ModelDescription description = slots_[slot].listed.open(closing_.get_token());
  description.name = slots_[slot].listed.name;
  auto opened = std::make_unique<HostedModel>(std::move(description), std::nullopt, slot);
  CatalogEntry entry{summarize(*opened)};
  const std::lock_guard lock(mutex_);
  slots_[slot].entry = std::move(entry);
  slots_[slot].model = std::move(opened);
} catch (const std::exception& error) {
  set_state(slot, ModelState::failed, error.what());
  throw ModelUnavailable(fmt::format("{} cannot be opened: {}", slots_[slot].listed.name, error.what()));
}

void ModelCatalog::set_state(size_t slot, ModelState state, const std::string& problem) {
  const std::lock_guard lock(mutex_);
  slots_[slot].entry.state = state;
  slots_[slot].entry.problem = problem;
}

}  // namespace bramble
