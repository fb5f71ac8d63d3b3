// The usual residual. It is changed and normed strip by strip, so that finished columns travel while the rest
// are computed.
#include "engine/model/residual/residual.h"

namespace bramble {
namespace {

class SlicedResidual final : public Residual {
 public:
  explicit SlicedResidual(const Node& own_node) : Residual(own_node) {}

  void apply(const ResidualNorm& norm) override {
    change_and_norm(norm, [](size_t /*strip*/) {});
  }

  void add_and_norm(const Block& block, const Activation& inner, const Addition& addition,
                    const ResidualNorm& norm) override {
    change_and_norm(norm, [&, scale = addition.scale](size_t strip) {
      StripOutput out;
      block.contract(inner, strip, out);
      for (size_t token = 0; token < token_count; ++token) {
        float* own = row(token) + strip * strip_rows;
        for (size_t i = 0; i < strip_rows; ++i) own[i] += scale * out.rows[token][i];
      }
    });
  }

 private:
  // change(strip) is followed by that strip of `normed`.
  template <class Change>
  void change_and_norm(const ResidualNorm& norm, const Change& change) {
    if (norm.weights.empty()) return node.pool.for_each(columns.size() / strip_rows, change);
    normed.begin(norm.form, token_count);
    const auto finish_strip = [&](size_t strip) {
      const size_t column = columns.begin + strip * strip_rows;
      change(strip);
      for (size_t token = 0; token < token_count; ++token) {
        normed.write_normed(token, column, {row(token) + strip * strip_rows, strip_rows},
                            &norm.weights[column]);
      }
    };
    normed.fill(columns.size() / strip_rows, [&](Range strips) {
      node.pool.for_each(strips.size(), [&](size_t i) { finish_strip(strips.begin + i); });
      return columns.begin + strips.end * strip_rows;
    });
  }
};

}  // namespace

std::unique_ptr<Residual> make_sliced_residual(const Node& node) {
  return std::make_unique<SlicedResidual>(node);
}

}  // namespace bramble
