#include "engine/generate/prefix_cache.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/kernels/multiples.h"

namespace bramble {
namespace {

// A template may spell the opening of a turn otherwise once the turn is over.
constexpr size_t opening_tokens = 8;
// Tokens between a long prompt's checkpoints.
constexpr size_t checkpoint_interval = 2048;
// A checkpoint cuts a batch in two, so it must save more tokens than this.
constexpr size_t least_checkpoint_gain = 32;
// A long prompt is copied to the root after so many tokens, which are then the most that a loss can cost.
constexpr size_t copy_interval = 4096;
// Loading a token is taken to be so many times as fast as computing it.
constexpr size_t load_speedup = 16;

}  // namespace

void PrefixCache::open(std::span<const Token> prompt, size_t reusable, const std::string& salt,
                       Landmarks landmarks, const GoOn& go_on) {
  if (std::exchange(has_undone_tokens_, false)) {
    sequences_[selected_].tokens.resize(evaluator_.resume(selected_, selected_, size()));
  }
  const auto [source, shared, usable, longest] = best_match(prompt.first(reusable), salt);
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
  if (selected_ != source) keep_checkpoints(selected_, 0);
  make_room(shared, 0, source);
  if (stores_.memory != nullptr) stores_.memory->limit(free_copy_bytes(shared));
  resume(selected_, source, shared);
  sequences_[selected_].in_memory = sequences_[selected_].on_disk = 0;
  restore(prompt.first(reusable), go_on);
  step_start_ = size();
  plan_checkpoints(longest, landmarks);
}

void PrefixCache::restore(std::span<const Token> tokens, const GoOn& go_on) {
  Sequence& sequence = sequences_[selected_];
  // A damaged piece is dropped, so each round finds less.
  while (go_on()) {
    const size_t found = store_.find({tokens, sequence.salt});
    const size_t chunk = PrefixStore::chunk_positions;
    const size_t kept = evaluator_.cache_room().has_fixed_state() ? 0 : size() / chunk * chunk;
    if (found <= size() + (size() - kept) / load_speedup) return;
    resume(selected_, selected_, kept);
    make_room(found, 0, selected_);
    const size_t held = store_.load(selected_, {tokens.first(found), sequence.salt}, kept,
                                    std::bind_front(&PrefixCache::free_copy_bytes, this), go_on);
    sequence.tokens.assign(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(held));
    step_start_ = held;
  }
}

// The limit of the store in memory. It may borrow what the root has set aside for unused positions.
uint64_t PrefixCache::free_copy_bytes(size_t selected_positions) const {
  const CacheRoom room = evaluator_.cache_room();
  const size_t taken = std::min(room.in_all, idle_positions() + selected_positions +
                                                 sequences_[selected_].checkpoints.size() * room.checkpoint);
  return room.copy_bytes + (room.in_all - taken) * room.copy_bytes_per_position;
}

bool PrefixCache::save_to(Store& store, size_t sequence, const GoOn& go_on) {
  Sequence& own = sequences_[sequence];
  if (&store == stores_.memory) {
    // No more than the nodes may hold, so that --prefix-cache-size limits this too.
    const size_t positions =
        evaluator_.cache_room().idle + 2 * PrefixStore::chunk_positions + positions_of(sequences_[selected_]);
    const uint64_t for_fixed_state = 2 * evaluator_.saved_bytes({{size(), size()}, true});
    store.limit(
        std::min(free_copy_bytes(size()), positions * evaluator_.saved_bytes({{0, 1}}) + for_fixed_state));
  }
  std::vector<size_t> ends = own.checkpoints;
  if (ends.empty() || ends.back() < own.tokens.size()) ends.push_back(own.tokens.size());
  if (!store_.save(store, sequence, {own.tokens, own.salt}, ends, go_on)) return false;
  (&store == stores_.disk ? own.on_disk : own.in_memory) = own.tokens.size();
  return true;
}

// Saves the latest used first, in case the time or the room runs out. A second pass, which is stopped before
// it writes anything, marks their pieces as used in the true order. Returns false if it was interrupted.
bool PrefixCache::save_all_to(Store& store, SaveReason reason, const GoOn& go_on) {
  std::vector<size_t> due;
  for (size_t sequence = 0; sequence < max_sequences; ++sequence) {
    const Sequence& own = sequences_[sequence];
    // What was saved may since have given way, which matters only when the nodes are about to lose it.
    const size_t saved = reason != SaveReason::idle ? 0
                         : &store == stores_.disk   ? own.on_disk
                                                    : own.in_memory;
    if (saved < own.tokens.size()) due.push_back(sequence);
  }
  std::ranges::sort(due, {}, [&](size_t sequence) { return sequences_[sequence].last_use; });
  store.begin_use();
  const bool is_done =
      std::all_of(due.rbegin(), due.rend(), [&](size_t sequence) { return save_to(store, sequence, go_on); });
  for (size_t i = 1; i < due.size(); ++i) {
    store.begin_use();
    save_to(store, due[i], [] { return false; });
  }
  return is_done;
}

void PrefixCache::save(SaveReason reason, const GoOn& go_on) {
  const bool needs_copy =
      reason == SaveReason::idle ? evaluator_.cache_room().is_on_workers : reason == SaveReason::change;
  if (needs_copy && stores_.memory != nullptr && !save_all_to(*stores_.memory, reason, go_on)) return;
  if (stores_.disk != nullptr) save_all_to(*stores_.disk, reason, go_on);
}

PrefixCache::Match PrefixCache::best_match(std::span<const Token> prompt, const std::string& salt) const {
  const bool can_cut = !evaluator_.cache_room().has_fixed_state();
  Match best{selected_};
  for (size_t index = 0; index < max_sequences; ++index) {
    if (sequences_[index].salt != salt) continue;
    const std::vector<Token>& held = sequences_[index].tokens;
    const size_t shared = std::ranges::mismatch(held, prompt).in1 - held.begin();
    size_t usable = can_cut || shared == held.size() ? shared : 0;
    for (const size_t position : sequences_[index].checkpoints) {
      if (position <= shared) usable = std::max(usable, position);
    }
    const auto order = std::tie(usable, shared) <=> std::tie(best.usable, best.shared);
    const bool is_shorter = shared > 0 && held.size() < sequences_[best.source].tokens.size();
    if (std::is_gt(order) || (std::is_eq(order) && is_shorter)) best = {index, shared, usable, best.longest};
    best.longest = std::max(best.longest, shared);
  }
  return best;
}

// The next turn shares all but the opening of this one's reply, even if its template drops the reasoning.
// Another conversation may share the preamble, or whatever this one shared with an earlier one.
void PrefixCache::plan_checkpoints(size_t longest_shared, Landmarks landmarks) {
  planned_.clear();
  if (!evaluator_.cache_room().has_fixed_state()) return;
  const size_t prompt_size = sequences_[selected_].prompt_size;
  const auto [preamble, lasting] = landmarks;
  const size_t last =
      std::max(size(), lasting > 0 ? lasting : prompt_size - std::min(prompt_size, opening_tokens));
  if (checkpoint_limit(prompt_size) > 1) {
    for (const size_t position : {std::min(preamble, longest_shared), std::max(preamble, longest_shared)}) {
      const size_t before = planned_.empty() ? size() : planned_.back();
      if (position > before + least_checkpoint_gain && position < last) planned_.push_back(position);
    }
  }
  if (last > 0) planned_.push_back(last);
}

size_t PrefixCache::batch_size() const {
  const auto next = std::ranges::upper_bound(planned_, size());
  return std::min(evaluator_.batch_size(), next == planned_.end() ? SIZE_MAX : *next - size());
}

bool PrefixCache::is_checkpoint_due() const {
  const std::vector<size_t>& taken = sequences_[selected_].checkpoints;
  const size_t latest = taken.empty() ? 0 : taken.back();
  if (planned_.empty() || size() == latest || size() > planned_.back()) return false;
  return std::ranges::binary_search(planned_, size()) || size() >= latest + checkpoint_interval;
}

// For a selected sequence of so many positions. One is reserved, and the others may take half the idle room.
size_t PrefixCache::checkpoint_limit(size_t positions) const {
  const CacheRoom room = evaluator_.cache_room();
  const size_t free = std::min(room.idle, room.in_all - positions);
  return std::min(1 + free / 2 / std::max<size_t>(room.checkpoint, 1), max_checkpoints);
}

// Drops those that are closest behind another first, and the latest last.
void PrefixCache::keep_checkpoints(size_t sequence, size_t count) {
  std::vector<size_t>& taken = sequences_[sequence].checkpoints;
  while (taken.size() > count) {
    // The first is often the end of a system prompt, which is worth more than its length says.
    size_t least = taken.size() > 2 ? 1 : 0;
    for (size_t i = 2; i + 1 < taken.size(); ++i) {
      if (taken[i] - taken[i - 1] < taken[least] - taken[least - 1]) least = i;
    }
    evaluator_.drop_checkpoint(sequence, taken[least]);
    taken.erase(taken.begin() + static_cast<ptrdiff_t>(least));
  }
}

void PrefixCache::forget() {
  for (Sequence& sequence : sequences_) {
    sequence.tokens.clear();
    sequence.checkpoints.clear();
    sequence.in_memory = sequence.on_disk = 0;
  }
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
  return !is_same_conversation && positions_of(sequence) + shared <= room.in_all &&
         room.idle / page_positions * page_positions > shared + 2 * room.checkpoint;
}

std::span<const float> PrefixCache::evaluate(std::span<const Token> tokens, size_t logit_rows,
                                             size_t best_logits) {
  const size_t new_size = size() + tokens.size();
  std::vector<size_t>& checkpoints = sequences_[selected_].checkpoints;
  const size_t due = is_checkpoint_due() ? 1 : 0;
  // For the whole prompt at once, since freeing room has to wait for the batches that are in flight.
  const size_t needed = std::max(new_size, std::min(sequences_[selected_].prompt_size, evaluator_.context()));
  keep_checkpoints(selected_, checkpoint_limit(needed) - due);
  make_room(needed, checkpoints.size() + due, selected_);
  if (stores_.memory != nullptr) {
    if (!stores_.memory->is_empty()) stores_.memory->limit(free_copy_bytes(new_size));
    if (evaluator_.cache_room().is_on_workers && size() / copy_interval > step_start_ / copy_interval) {
      stores_.memory->begin_use();
      save_to(*stores_.memory, selected_, [] { return true; });
    }
  }
  if (due > 0) {
    evaluator_.checkpoint(selected_);
    checkpoints.push_back(size());
  }
  step_start_ = size();
  const std::span<const float> logits = evaluator_.evaluate(tokens, logit_rows, best_logits);
  std::vector<Token>& held = sequences_[selected_].tokens;
  held.insert(held.end(), tokens.begin(), tokens.end());
  return logits;
}

// The room that it takes when idle.
size_t PrefixCache::positions_of(const Sequence& sequence) const {
  if (sequence.tokens.empty()) return 0;
  return round_up(sequence.tokens.size(), page_positions) +
         (1 + sequence.checkpoints.size()) * evaluator_.cache_room().checkpoint;
}

size_t PrefixCache::idle_positions() const {
  size_t positions = 0;
  for (const Sequence& sequence : sequences_) positions += positions_of(sequence);
  return positions - positions_of(sequences_[selected_]);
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

// Shrinks idle sequences until the selected one can have so many positions and checkpoints. Each loses its
// earlier checkpoints first, and then only its end, as its start is still of use.
void PrefixCache::make_room(size_t positions, size_t checkpoints, size_t spared) {
  const CacheRoom room = evaluator_.cache_room();
  const size_t unreserved = (std::max<size_t>(checkpoints, 1) - 1) * room.checkpoint;
  const size_t limit =
      (std::min(room.idle, room.in_all - positions) - unreserved) / page_positions * page_positions;
  for (size_t idle = idle_positions(); idle > limit; idle = idle_positions()) {
    const size_t victim = least_recent(spared);
    if (victim == max_sequences) return;
    const Sequence& sequence = sequences_[victim];
    if (sequence.checkpoints.size() > 1) {
      keep_checkpoints(victim, sequence.checkpoints.size() - 1);
      continue;
    }
    const size_t held = round_up(sequence.tokens.size(), page_positions);
    resume(victim, victim, held - std::min(held, round_up(idle - limit, page_positions)));
  }
}

void PrefixCache::resume(size_t sequence, size_t source, size_t most) {
  if (sequence == source && most == sequences_[source].tokens.size()) return;
  const size_t positions = evaluator_.resume(sequence, source, most);
  const std::vector<Token>& tokens = sequences_[source].tokens;
  sequences_[sequence].tokens =
      std::vector(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(positions));
  std::erase_if(sequences_[sequence].checkpoints, [&](size_t position) { return position > positions; });
}

}  // namespace bramble
