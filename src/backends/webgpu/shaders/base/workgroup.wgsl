// Combines one value from each invocation, as a tree of fixed shape, and gives all the result.
// COMBINE is a function of two TYPEs. WORKGROUP_SIZE is a power of two, and every invocation must
// make the call.

var<workgroup> FUNCTION_values: array<TYPE, WORKGROUP_SIZE>;

fn FUNCTION(lane: u32, value: TYPE) -> TYPE {
  FUNCTION_values[lane] = value;
  for (var half = WORKGROUP_SIZE / 2u; half > 0u; half /= 2u) {
    workgroupBarrier();
    if (lane < half) {
      FUNCTION_values[lane] = COMBINE(FUNCTION_values[lane], FUNCTION_values[lane + half]);
    }
  }
  return workgroupUniformLoad(&FUNCTION_values[0]);
}
