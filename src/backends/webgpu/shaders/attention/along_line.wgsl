// Combines one value from each lane of a line, in their order, and gives all of them the result.

fn FUNCTION(lane: u32, value: vec4<f32>) -> vec4<f32> {
  workgroupBarrier();
  exchanged[lane] = value;
  workgroupBarrier();
  let first = lane - lane % SIDE;
  var result = exchanged[first];
  for (var i = 1u; i < SIDE; i++) {
    result = COMBINE(result, exchanged[first + i]);
  }
  return result;
}
