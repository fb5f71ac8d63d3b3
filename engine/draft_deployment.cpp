#include "engine/draft_deployment.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "engine/cluster/planning/memory_budget.h"
#include "engine/embed/model_kind.h"
#include "engine/io/parsing.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace bramble {
namespace {

// Deeper than this, a small model's attention costs most of what it could save.
constexpr size_t default_draft_context = 8192;

size_t draft_context(const ModelDescription& draft, size_t context) {
  return std::min({context > 0 ? context : default_draft_context, draft.spec.trained_context, max_context});
}

bool is_ordinary(const Vocabulary& vocabulary, size_t token) {
  return token < vocabulary.kinds.size() &&
         (vocabulary.kinds[token] == TokenKind::normal || vocabulary.kinds[token] == TokenKind::byte);
}

std::string shown_piece(std::string_view piece) {
  return piece.empty() ? "missing" : quote(piece);
}

}  // namespace

void require_same_vocabulary(const ModelDescription& model, const Tokenizer& large,
                             const ModelDescription& draft) {
  require_chat_model(draft);
  const Tokenizer small(draft.vocabulary);
  for (size_t id = 0; id < std::max(large.size(), small.size()); ++id) {
    const auto token = static_cast<Token>(id);
    if (large.piece(token) == small.piece(token)) continue;
    if (!is_ordinary(model.vocabulary, id) && !is_ordinary(draft.vocabulary, id)) continue;
    throw ModelError(fmt::format(
        "the draft model has another vocabulary than the model: token {} is {} in {} and {} in {}; choose a "
        "smaller model of the same family, or leave out --draft-model",
        token, shown_piece(small.piece(token)), draft.name, shown_piece(large.piece(token)), model.name));
  }
}

DraftMemory draft_memory(const ModelDescription& draft, size_t context) {
  const ModelConfig config = configure(draft, {.context = draft_context(draft, context)});
  const MemoryNeed need = memory_need(config, Slice());
  return {need.with_context(0), need.per_position * config.context};
}

DraftDeployment::DraftDeployment(const ModelDescription& draft, const WorkerGroup& host, size_t vocab_size,
                                 size_t context)
    : group_(&host),
      deployment_(group_, draft,
                  {.context = draft_context(draft, context), .prefix_cache_bytes = 0, .is_quiet = true}),
      model_(deployment_, [this] { return deployment_.totals(); }, vocab_size) {}

void DraftDeployment::load(const std::stop_token& stop) try {
  if (deployment_.bring_up(stop)) model_.measure();
} catch (const ReadError& error) {
  spdlog::warn("going on without the draft model: {}", error.what());
} catch (const DoesNotFit&) {
  throw std::runtime_error(
      "the draft model does not fit in the root's memory; choose a smaller one, lower --max-seq-len or "
      "leave out --draft-model");
}

}  // namespace bramble
