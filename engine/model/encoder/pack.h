// Passages laid end to end, which go through an encoder's layers together.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "engine/formats/vocabulary.h"
#include "engine/kernels/layout.h"
#include "engine/model/plan.h"

namespace bramble {

// Rows that a matrix multiplies at once: whole tiles in every kernel set, and so few that MiniLM's inner
// vectors stay in a Skylake's second cache.
constexpr size_t encoder_batch_size = 72;

// Each token has a row. Each passage also has slots for its keys and values, from the start of a strip, so
// that its sums in attention are those that it would have alone.
class Pack {
 public:
  struct Member {
    Range rows;
    size_t first_slot;
  };
  struct Row {
    Token token;
    uint32_t type;
    uint32_t position;
    uint32_t member;
  };

  // Enough for the longest passage, and for so many batches that few of them are partly filled.
  static size_t max_rows(const ModelSpec& spec) {
    return std::max(spec.pooling.max_tokens, 14 * encoder_batch_size);
  }
  static size_t max_slots(const ModelSpec& spec) { return round_up(max_rows(spec), strip_rows) + 1024; }

  explicit Pack(const ModelSpec& spec) : max_rows_(max_rows(spec)), max_slots_(max_slots(spec)) {}

  // The tokens from `second_type_from` on have the second type. Returns false, and adds nothing, if they do
  // not fit.
  bool add(std::span<const Token> tokens, size_t second_type_from) {
    if (rows_.size() + tokens.size() > max_rows_ || slots_ + tokens.size() > max_slots_ ||
        members_.size() == encoder_batch_size) {
      return false;
    }
    const auto member = static_cast<uint32_t>(members_.size());
    members_.push_back({{rows_.size(), rows_.size() + tokens.size()}, slots_});
    for (uint32_t i = 0; i < tokens.size(); ++i) {
      rows_.push_back({tokens[i], i >= second_type_from ? 1U : 0U, i, member});
    }
    slots_ += round_up(tokens.size(), strip_rows);
    return true;
  }

  const std::vector<Member>& members() const { return members_; }
  const std::vector<Row>& rows() const { return rows_; }

 private:
  size_t max_rows_;
  size_t max_slots_;
  size_t slots_ = 0;
  std::vector<Member> members_;
  std::vector<Row> rows_;
};

}  // namespace bramble
