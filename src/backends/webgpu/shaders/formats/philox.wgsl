// Philox 4x32-10, as core/philox.h has it.

fn philox(key: Long, counter: vec4<u32>) -> vec4<u32> {
  var state = counter;
  var round_key = key;
  for (var i = 0u; i < 10u; i++) {
    let first = wide_product(0xD2511F53u, state.x);
    let second = wide_product(0xCD9E8D57u, state.z);
    state = vec4(second.y ^ state.y ^ round_key.x, second.x, first.y ^ state.w ^ round_key.y,
                 first.x);
    round_key += vec2(0x9E3779B9u, 0xBB67AE85u);
  }
  return state;
}
