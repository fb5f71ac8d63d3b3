// The last product, split by vocabulary, and its way to the root.
#pragma once

#include <span>
#include <vector>

#include "engine/model/activation.h"
#include "engine/model/evaluator.h"
#include "engine/model/ranking.h"

namespace bramble {

class Logits {
 public:
  explicit Logits(const Node& node);

  // Writes this rank's columns.
  void compute(const Matrix& output, const Activation& input);

  // [rows][vocab] on the root and empty on workers. For `best`, see Evaluator::evaluate.
  std::span<const float> gather(size_t rows, size_t best);

 private:
  std::span<float> slice(size_t row, size_t rank) const;
  void gather_all(size_t row);
  void gather_best(size_t row, size_t best);
  void nominate(size_t row, std::span<Candidate> nominees);

  const Node& node_;
  Pages values_;  // [batch][vocab]; a worker touches only its own columns
  std::vector<std::span<std::byte>> parts_;
  std::vector<Candidate> selected_;
  std::vector<Candidate> nominees_;  // [ranks][max_best_logits]
};

}  // namespace bramble
