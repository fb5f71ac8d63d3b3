// The usual residual. It is changed and normed strip by strip, so that finished columns travel while the rest
// are computed.
#include "engine/model/residual/residual.h"
#include "engine/model/residual/scatter.h"

namespace bramble {
namespace {

class SlicedResidual final : public Residual {
 public:
  explicit SlicedResidual(const Node& own_node)
      : Residual(own_node, own_node.slice().of(own_node.spec().width, strip_rows)),
        scatter_(node, {0, node.spec().width}, strip_rows) {}

  void start(size_t tokens, std::span<const float> embeddings, const ResidualNorm& norm) override {
    token_count = tokens;
    scatter_.run(tokens, embeddings, values.data());
    const float scale = node.spec().embedding_scale;
    change_and_norm(norm, [&](size_t strip) {
      for (size_t token = 0; token < token_count; ++token) {
        float* own = row(token) + strip * strip_rows;
        for (size_t i = 0; i < strip_rows; ++i) own[i] *= scale;
      }
    });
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

  ColumnScatter scatter_;
};

}  // namespace

std::unique_ptr<Residual> make_sliced_residual(const Node& node) {
  return std::make_unique<SlicedResidual>(node);
}

}  // namespace bramble
