#include "engine/generate/sampler.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

#include "engine/kernels/portable_math.h"

namespace bramble {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float largest = std::numeric_limits<float>::max();
constexpr float greedy_below = 1e-6F;  // the reciprocal of a tiny temperature would overflow

// Probabilities are summed as integers, so the order of addition does not matter and nothing needs sorting.
// 2^23 tokens at full weight still fit.
constexpr float full_weight = 0x1p40F;

// Candidates fall into bands by their distance below the best. Past the last band every weight is zero.
constexpr size_t bands = 1024;
constexpr float bands_per_nat = 32;

uint64_t weight_of(float term) {
  return static_cast<uint64_t>(static_cast<int64_t>(term * full_weight));
}

size_t band_of(float score, float best, float scale) {
  return static_cast<uint32_t>(std::min((best - score) * scale * bands_per_nat, float{bands - 1}));
}

// Output number `index`, from 0, of SplitMix64.
uint64_t split_mix(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// A function of seed and position alone, so that a replayed or drafted token draws the same number.
uint64_t random_below(uint64_t bound, uint64_t seed, size_t position) {
  const uint64_t bits = split_mix(split_mix(seed, 0), position);
  return static_cast<uint64_t>((static_cast<__uint128_t>(bits) * bound) >> 64);
}

uint64_t fresh_seed() {
  std::random_device device;
  const uint64_t high = device();
  return high << 32 | device();
}

}  // namespace

Sampler::Sampler(SamplingSettings settings, size_t vocab_size, std::span<const Token> prompt,
                 size_t max_tokens, std::span<const Token> banned)
    : settings_(std::move(settings)),
      seed_(settings_.seed ? *settings_.seed : fresh_seed()),
      history_(prompt.begin(), prompt.end()),
      reply_counts_(vocab_size),
      penalized_in_(vocab_size),
      scores_(vocab_size),
      band_weights_(bands) {
  history_.reserve(prompt.size() + max_tokens);
  reply_tokens_.reserve(max_tokens);
  candidates_.reserve(vocab_size);
  terms_.reserve(vocab_size);
  band_members_.reserve(vocab_size);

  if (settings_.temperature < greedy_below) settings_.top_k = 1;
  if (settings_.top_k == 0) settings_.top_k = vocab_size;
  for (const Token token : banned) {
    if (static_cast<size_t>(token) < vocab_size) settings_.logit_bias[token] = banning_bias;
  }
  size_t ban_count = 0;
  for (auto& [token, bias] : settings_.logit_bias) {
    if (bias > banning_bias) continue;
    bias = -infinity;
    ++ban_count;
  }
  if (ban_count == vocab_size) throw InvalidRequest("logit_bias", "logit_bias leaves no token to pick");
}

Token Sampler::sample(std::span<const float> logits, std::span<const uint64_t> allowed) {
  const std::optional<Token> token = preview(logits, allowed);
  if (!token) {
    throw InvalidRequest(
        "logit_bias",
        "no token can continue the reply in its format: logit_bias bans them all, or the model has none");
  }
  force(*token);
  return *token;
}

std::optional<Token> Sampler::preview(std::span<const float> logits, std::span<const uint64_t> allowed) {
  adjust_scores(logits);
  rule_out(allowed);
  select_best(scores_, settings_.top_k, candidates_);
  if (candidates_.empty()) return std::nullopt;
  return candidates_.size() == 1 ? candidates_.front().token : draw();
}

void Sampler::force(Token token) {
  history_.push_back(token);
  if (reply_counts_[token]++ == 0) reply_tokens_.push_back(token);
}

void Sampler::take_back() {
  if (--reply_counts_[history_.back()] == 0) reply_tokens_.pop_back();
  history_.pop_back();
}

void Sampler::rule_out(std::span<const uint64_t> allowed) {
  for (size_t word = 0; word < allowed.size() && word * 64 < scores_.size(); ++word) {
    const std::span scores(&scores_[word * 64], std::min<size_t>(64, scores_.size() - word * 64));
    if (allowed[word] == 0) {
      std::ranges::fill(scores, -infinity);
      continue;
    }
    for (uint64_t bits = ~allowed[word]; bits != 0; bits &= bits - 1) {
      if (const size_t bit = std::countr_zero(bits); bit < scores.size()) scores[bit] = -infinity;
    }
  }
}

// Where scores are only ever lowered, the best top_k lie among the largest logits: top_k of them, and one
// more for each token that may be lowered.
size_t Sampler::deciding_logits(size_t most, size_t disallowed) const {
  const bool penalizes_reply = settings_.frequency_penalty != 0 || settings_.presence_penalty != 0;
  if (settings_.repeat_penalty < 1 || settings_.frequency_penalty < 0 || settings_.presence_penalty < 0 ||
      std::ranges::any_of(settings_.logit_bias, [](const auto& entry) { return entry.second > 0; })) {
    return 0;
  }
  const size_t count = std::min(settings_.top_k, most + 1) + settings_.logit_bias.size() + disallowed +
                       (penalizes_reply ? reply_tokens_.size() : 0) +
                       (settings_.repeat_penalty != 1 ? repeat_window() : 0);
  return count <= most ? count : 0;
}

size_t Sampler::repeat_window() const {
  return settings_.repeat_last_n < 0 ? history_.size()
                                     : std::min<size_t>(settings_.repeat_last_n, history_.size());
}

void Sampler::adjust_scores(std::span<const float> logits) {
  std::ranges::copy(logits, scores_.begin());
  for (const auto& [token, bias] : settings_.logit_bias) scores_[token] += bias;
  if (settings_.repeat_penalty != 1) penalize_repeats();
  for (const Token token : reply_tokens_) {
    scores_[token] -=
        static_cast<float>(reply_counts_[token]) * settings_.frequency_penalty + settings_.presence_penalty;
  }
}

void Sampler::penalize_repeats() {
  ++round_;
  for (const Token token : std::span(history_).last(repeat_window())) {
    float& score = scores_[token];
    if (std::exchange(penalized_in_[token], round_) == round_ || score == -infinity) continue;
    score = score > 0 ? score / settings_.repeat_penalty : score * settings_.repeat_penalty;
    score = std::clamp(score, -largest, largest);
  }
}

Token Sampler::draw() {
  const float best = std::min_element(candidates_.begin(), candidates_.end(), precedes)->score;
  if (settings_.top_p < 1) {
    const auto mass = static_cast<uint64_t>(static_cast<double>(weigh(best, 1)) * settings_.top_p);
    const Candidate last = candidate_at(std::max<uint64_t>(mass, 1) - 1, best, 1);
    std::erase_if(candidates_, [&](const Candidate& candidate) { return precedes(last, candidate); });
  }
  if (settings_.min_p > 0) {
    const float bar = best + std::min(static_cast<float>(portable_log(settings_.min_p)), 0.0F);
    std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.score < bar; });
  }
  const float scale = 1 / settings_.temperature;
  return candidate_at(random_below(weigh(best, scale), seed_, history_.size()), best, scale).token;
}

// Fills terms_ and band_weights_, and returns the total weight.
uint64_t Sampler::weigh(float best, float scale) {
  terms_.resize(candidates_.size());
  std::ranges::transform(candidates_, terms_.begin(), &Candidate::score);
  softmax_terms(terms_, best, scale, terms_.data());
  std::ranges::fill(band_weights_, 0);
  for (size_t i = 0; i < candidates_.size(); ++i) {
    band_weights_[band_of(candidates_[i].score, best, scale)] += weight_of(terms_[i]);
  }
  return std::accumulate(band_weights_.begin(), band_weights_.end(), uint64_t{0});
}

// With the weights laid end to end in order, the candidate that covers `mass`, which is below their total.
// Only the band that holds it is sorted.
Candidate Sampler::candidate_at(uint64_t mass, float best, float scale) {
  size_t band = 0;
  while (mass >= band_weights_[band]) mass -= band_weights_[band++];

  band_members_.clear();
  for (size_t i = 0; i < candidates_.size(); ++i) {
    if (band_of(candidates_[i].score, best, scale) != band) continue;
    band_members_.push_back({candidates_[i], weight_of(terms_[i])});
  }
  std::ranges::sort(band_members_, precedes, &Weighted::candidate);

  size_t member = 0;
  while (mass >= band_members_[member].weight) mass -= band_members_[member++].weight;
  return band_members_[member].candidate;
}

}  // namespace bramble
