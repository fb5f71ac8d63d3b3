#include "engine/generate/prefix_cache.h"

#include <algorithm>
#include <utility>

#include "engine/model/plan.h"

namespace bramble {
namespace {

// A template may spell the opening of a turn otherwise once the turn is over.
constexpr size_t opening_tokens = 8;

}  // namespace

void PrefixCache::open(std::span<const Token> prompt, size_t reusable, const std::string& salt) {
  if (std::exchange(has_undone_tokens_, false)) {
    sequences_[selected_].tokens.resize(evaluator_.resume(selected_, selected_, size()));
  }
  size_t source = selected_;
  size_t shared = 0;
  for (size_t index = 0; index < max_sequences; ++index) {
    if (sequences_[index].salt != salt) continue;
    const std::vector<Token>& held = sequences_[index].tokens;
    const size_t count = std::ranges::mismatch(held, prompt.first(reusable)).in1 - held.begin();
    if (count > shared || (count == shared && count > 0 && held.size() < sequences_[source].tokens.size())) {
      source = index;
      shared = count;
    }
  }

  const auto is_empty = [](const Sequence& sequence) { return sequence.tokens.empty(); };
  if (shared > 0 && !is_worth_keeping(sequences_[source], shared)) {
    selected_ = source;
  } else if (const auto* empty = std::ranges::find_if(sequences_, is_empty); empty != sequences_.end()) {
    selected_ = empty - sequences_.begin();
  } else {
    selected_ = least_recent(shared > 0 ? source : selected_);
  }
  evaluator_.select(selected_);
  sequences_[selected_].salt = salt;
  sequences_[selected_].prompt_size = prompt.size();
  sequences_[selected_].last_use = ++uses_;
  make_room(shared, source);
  resume(selected_, source, shared);
}

void PrefixCache::forget() {
  for (Sequence& sequence : sequences_) sequence.tokens.clear();
  has_undone_tokens_ = false;
}

void PrefixCache::accept_up_to(size_t tokens) {
  if (tokens >= size()) return;
  evaluator_.accept(tokens - step_start_);
  sequences_[selected_].tokens.resize(tokens);
  has_undone_tokens_ = true;
}

std::array<std::span<const Token>, max_sequences> PrefixCache::idle() const {
  std::array<std::span<const Token>, max_sequences> texts;
  for (size_t index = 0; index < max_sequences; ++index) {
    if (index != selected_ && sequences_[index].salt == sequences_[selected_].salt) {
      texts[index] = sequences_[index].tokens;
    }
  }
  return texts;
}

// Whether to copy the shared prefix, rather than overwrite what follows it. A prompt that has all of the
// sequence's own prompt is that conversation's next turn, or a second try, and supersedes the old reply.
bool PrefixCache::is_worth_keeping(const Sequence& sequence, size_t shared) const {
  const bool is_same_conversation =
      shared + 1 >= sequence.tokens.size() ||
      (shared + opening_tokens >= sequence.prompt_size && shared > opening_tokens);
  const CacheRoom room = evaluator_.cache_room();
  const size_t positions = round_up(sequence.tokens.size(), page_positions);
  return !is_same_conversation && positions + shared <= room.in_all &&
         room.idle / page_positions * page_positions > shared;
}

std::span<const float> PrefixCache::evaluate(std::span<const Token> tokens, size_t logit_rows,
                                             size_t best_logits) {
  make_room(size() + tokens.size(), selected_);
  step_start_ = size();
  const std::span<const float> logits = evaluator_.evaluate(tokens, logit_rows, best_logits);
  std::vector<Token>& held = sequences_[selected_].tokens;
  held.insert(held.end(), tokens.begin(), tokens.end());
  return logits;
}

size_t PrefixCache::idle_positions() const {
  size_t positions = 0;
  for (const Sequence& sequence : sequences_) positions += round_up(sequence.tokens.size(), page_positions);
  return positions - round_up(size(), page_positions);
}

// Of those that hold tokens and are idle. Gives max_sequences if there is none.
size_t PrefixCache::least_recent(size_t spared) const {
  size_t found = max_sequences;
  for (size_t index = 0; index < max_sequences; ++index) {
    const Sequence& sequence = sequences_[index];
    if (index == spared || index == selected_ || sequence.tokens.empty()) continue;
    if (found == max_sequences || sequence.last_use < sequences_[found].last_use) found = index;
  }
  return found;
}

// For this many positions in the selected one. Only the end of a sequence goes, as its start is still of use.
void PrefixCache::make_room(size_t positions, size_t spared) {
  const CacheRoom room = evaluator_.cache_room();
  const size_t limit = std::min(room.idle, room.in_all - positions) / page_positions * page_positions;
  for (size_t idle = idle_positions(); idle > limit; idle = idle_positions()) {
    const size_t victim = least_recent(spared);
    if (victim == max_sequences) return;
    const size_t held = round_up(sequences_[victim].tokens.size(), page_positions);
    resume(victim, victim, held - std::min(held, idle - limit));
  }
}

void PrefixCache::resume(size_t sequence, size_t source, size_t most) {
  if (sequence == source && most == sequences_[source].tokens.size()) return;
  const size_t positions = evaluator_.resume(sequence, source, most);
  const std::vector<Token>& tokens = sequences_[source].tokens;
  sequences_[sequence].tokens =
      std::vector(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(positions));
}

}  // namespace bramble
