// A contiguous mask, 32 values at a time.

// Bit k is value 32 * chunk + k, and 0 past the end.
fn flags_of(chunk: u32) -> u32 {
  let first = 32u * chunk;
  let flags = pack_flags(mask_quad(first)) | (pack_flags(mask_quad(first + 16u)) << 16u);
  return extractBits(flags, 0u, min(params.size - first, 32u));
}

// One bit for each of 16 bytes.
fn pack_flags(bytes: vec4<u32>) -> u32 {
  var flags = vec4(0u);
  for (var k = 0u; k < 4u; k++) {
    flags |= min((bytes >> vec4(8u * k)) & vec4(0xFFu), vec4(1u)) << vec4(k);
  }
  return flags.x | (flags.y << 4u) | (flags.z << 8u) | (flags.w << 12u);
}
