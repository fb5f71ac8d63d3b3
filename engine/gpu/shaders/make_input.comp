// Makes a matrix's input from rows of floats.
#version 460
#include "elementwise.glsl"
#include "input.glsl"

layout(push_constant) uniform Arguments {
  Floats source;   // [rows][columns]
  Floats weights;  // [columns] of a norm, or none
  Floats gated;    // [rows][gated_stride], of which the source has the gates; or none
  Floats values;
  Blocks blocks;
  uint columns;
  uint gated_stride;
  uint gating;
};

void main() {
  const uint row = gl_WorkGroupID.y;
  const uint column = own_column(columns);
  const float gated_value = float_or(gated, row * gated_stride + column, 0, source);
  float value = times(source.at[row * columns + column], float_or(weights, column, 1, source));
  if (is_given(gated)) value = apply_gate(gating, value, gated_value);
  write_input(value, columns, values, blocks);
}
