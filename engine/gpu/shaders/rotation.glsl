// A head's own RMSNorm, its scale and RoPE, as in model/blocks/.

struct Rotation {
  Floats source;       // [tokens][heads][stride]
  Floats inverse_rms;  // [tokens][heads], or none
  Floats weights;      // [size], or none
  Floats scales;       // [tokens], in place of `scale`; or none
  Floats cosines;      // [tokens][pairs]
  Floats sines;
  uint size;
  uint stride;
  uint pairs;
  uint are_pairs_adjacent;
  float scale;
};

// The groups are [heads][tokens].
uint own_head() {
  return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

// `i` is in the order of the results.
float rotated(Rotation of, uint i) {
  const bool turns = i < 2 * of.pairs;
  uvec2 places = uvec2(i, !turns ? i : i < of.pairs ? i + of.pairs : i - of.pairs);
  const uint angle = turns ? gl_WorkGroupID.y * of.pairs + min(places.x, places.y) : 0;
  if (of.are_pairs_adjacent != 0) places = places % (of.size / 2) * 2 + places / (of.size / 2);

  // All loads come first, so that they are in flight together.
  const uint first = own_head() * of.stride;
  vec2 pair = vec2(of.source.at[first + places.x], of.source.at[first + places.y]);
  const float inverse_rms = float_or(of.inverse_rms, own_head(), 1, of.source);
  const vec2 weights =
      vec2(float_or(of.weights, places.x, 1, of.source), float_or(of.weights, places.y, 1, of.source));
  const float scale = float_or(of.scales, gl_WorkGroupID.y, of.scale, of.source);
  const vec2 turn = vec2(float_or(of.cosines, angle, 1, of.source), float_or(of.sines, angle, 0, of.source));

  pair = times(times(times(pair, vec2(inverse_rms)), weights), vec2(scale));
  if (!turns) return pair.x;
  pair = times(pair, turn);
  return plus(pair.x, i < of.pairs ? negated(pair.y) : pair.y);
}
