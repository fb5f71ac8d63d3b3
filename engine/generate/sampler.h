// Picks each token of one reply. The same logits, settings and seed pick the same token on every machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/generate/request.h"
#include "engine/model/ranking.h"

namespace bramble {

// Allocates only when constructed, and never sorts the vocabulary.
class Sampler {
 public:
  // `settings` must be valid. `banned` tokens are never picked. At most `max_tokens` will be sampled.
  // Throws InvalidRequest if no token is left to pick.
  Sampler(SamplingSettings settings, size_t vocab_size, std::span<const Token> prompt, size_t max_tokens,
          std::span<const Token> banned = {});

  // Picks the token that follows the prompt and all earlier picks. `logits` [vocab_size] must be finite.
  // `allowed` has a bit for each token, or is empty for all. Throws InvalidRequest if none is left to pick.
  Token sample(std::span<const float> logits, std::span<const uint64_t> allowed = {});
  // What sample would pick, if anything.
  std::optional<Token> preview(std::span<const float> logits, std::span<const uint64_t> allowed = {});
  // Takes this token for the next pick.
  void force(Token token);
  // Undoes the latest pick.
  void take_back();

  // How many of the largest logits decide the next pick, whatever the others are; 0 if more than `most` may.
  size_t deciding_logits(size_t most, size_t disallowed = 0) const;

 private:
  struct Weighted {
    Candidate candidate;
    uint64_t weight = 0;
  };

  size_t repeat_window() const;
  void adjust_scores(std::span<const float> logits);
  void penalize_repeats();
  void rule_out(std::span<const uint64_t> allowed);
  Token draw();
  uint64_t weigh(float best, float scale);
  Candidate candidate_at(uint64_t mass, float best, float scale);

  SamplingSettings settings_;
  uint64_t seed_;
  std::vector<Token> history_;          // prompt, then reply
  std::vector<Token> reply_tokens_;     // distinct
  std::vector<uint32_t> reply_counts_;  // [vocab]
  std::vector<uint32_t> penalized_in_;  // [vocab] the round in which repeat_penalty last hit a token
  uint32_t round_ = 0;
  std::vector<float> scores_;           // [vocab] logits after bias and penalties
  std::vector<Candidate> candidates_;   // unsorted
  std::vector<float> terms_;            // [candidates] probabilities, relative to the best one's
  std::vector<uint64_t> band_weights_;  // [bands]
  std::vector<Weighted> band_members_;
};

}  // namespace bramble
