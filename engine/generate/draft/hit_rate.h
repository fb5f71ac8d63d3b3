#pragma once

namespace bramble {

// How often guesses of one kind have come true of late.
class HitRate {
 public:
  // `usual` holds until there is evidence, and again once that has faded.
  explicit HitRate(double usual = 0.5) : usual_(usual) {}

  double chance() const { return (hits_ + usual_ * usual_weight) / (guesses_ + usual_weight); }

  void record(bool is_hit) {
    fade(0.98);
    guesses_ += 1;
    hits_ += is_hit ? 1 : 0;
  }

  void fade(double factor) {
    hits_ *= factor;
    guesses_ *= factor;
  }

 private:
  static constexpr double usual_weight = 4;  // in guesses

  double usual_;
  double hits_ = 0;
  double guesses_ = 0;
};

}  // namespace bramble
