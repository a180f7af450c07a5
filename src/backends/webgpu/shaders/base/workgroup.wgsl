// Combines one value from each invocation, as a tree of fixed shape, and gives all the result.
// COMBINE is a function of two TYPEs. WORKGROUP_SIZE is a power of two, and every invocation must
// make the call.

var<workgroup> FUNCTION_values: array<TYPE, WORKGROUP_SIZE>;

fn FUNCTION_fold(lane: u32, size: u32, value: TYPE) {
  FUNCTION_values[lane] = value;
  for (var half = size / 2u; half > 0u; half /= 2u) {
    workgroupBarrier();
    if ((lane & (size - 1u)) < half) {
      FUNCTION_values[lane] = COMBINE(FUNCTION_values[lane], FUNCTION_values[lane + half]);
    }
  }
}

fn FUNCTION(lane: u32, value: TYPE) -> TYPE {
  FUNCTION_fold(lane, WORKGROUP_SIZE, value);
  return workgroupUniformLoad(&FUNCTION_values[0]);
}

// The same within each team of `size` neighbours, which is a power of two, and the same for all.
fn FUNCTION_in_teams(lane: u32, size: u32, value: TYPE) -> TYPE {
  FUNCTION_fold(lane, size, value);
  workgroupBarrier();
  let result = FUNCTION_values[lane & ~(size - 1u)];
  workgroupBarrier();
  return result;
}
