// The gradient of silu(gate) * up for the gate.

fn each(i: u32) {
  let x = gate_load(i);
  // The sigmoids of |x| and -|x|, neither of which overflows or cancels.
  let tail = exp(-abs(x));
  let high = 1.0 / (1.0 + tail);
  let low = tail * high;
  y_store(i, cotangent_load(i) * up_load(i) * (select(high, low, x < 0.0) + high * low * x));
}
