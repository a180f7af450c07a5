// What the decoders share. Narrow codes are first spread to a byte each, a word at a time.

alias ChunkValues = array<vec4<f32>, 8>;
// A byte for each column, in order.
alias ChunkCodes = array<vec4<u32>, 2>;
struct IntegerChunk { codes: ChunkCodes, scale: f32 }

const EACH_BYTE = 0x01010101u;

fn split_bytes(word: u32) -> vec4<u32> {
  return (vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xFFu);
}

fn split_int8(word: u32) -> vec4<f32> {
  return vec4<f32>(bitcast<vec4<i32>>(vec4(word) << vec4(24u, 16u, 8u, 0u)) >> vec4(24u));
}

fn join_bytes(bytes: vec4<u32>) -> u32 {
  return bytes.x | (bytes.y << 8u) | (bytes.z << 16u) | (bytes.w << 24u);
}

// Of each byte, `count` bits from bit `first`.
fn byte_fields(words: vec4<u32>, first: u32, count: u32) -> vec4<u32> {
  return (words >> vec4(first)) & vec4(EACH_BYTE * ((1u << count) - 1u));
}

// Each code, which is below 128, minus `zero`, as an int8. No byte borrows from the next.
fn centered_codes(codes: ChunkCodes, zero: u32) -> ChunkCodes {
  let lift = vec4(EACH_BYTE * (128u - zero));
  let signs = vec4(EACH_BYTE * 128u);
  return array((codes[0] + lift) ^ signs, (codes[1] + lift) ^ signs);
}

fn look_up_word(table: vec4<u32>, word: u32) -> u32 {
  let i = split_bytes(word);
  let is_odd = (i & vec4(4u)) != vec4(0u);
  let words = select(select(table.xxxx, table.yyyy, is_odd), select(table.zzzz, table.wwww, is_odd),
                     i >= vec4(8u));
  return join_bytes((words >> (8u * (i & vec4(3u)))) & vec4(0xFFu));
}

fn look_up_quad(table: vec4<u32>, words: vec4<u32>) -> vec4<u32> {
  return vec4(look_up_word(table, words.x), look_up_word(table, words.y),
              look_up_word(table, words.z), look_up_word(table, words.w));
}

// Each code, which is below 16, becomes that byte of `table`.
fn look_up_codes(table: vec4<u32>, codes: ChunkCodes) -> ChunkCodes {
  return array(look_up_quad(table, codes[0]), look_up_quad(table, codes[1]));
}

// Keeps those of columns `first` to `first` + 3 that are below `count`.
fn zero_from(count: u32, first: u32, values: vec4<f32>) -> vec4<f32> {
  return select(vec4(0.0), values, first + vec4(0u, 1u, 2u, 3u) < vec4(count));
}

// Keeps the first `count`, whatever was read after them.
fn first_values(count: u32, v: ChunkValues) -> ChunkValues {
  if (count >= 32u) {
    return v;
  }
  return array(zero_from(count, 0u, v[0]), zero_from(count, 4u, v[1]), zero_from(count, 8u, v[2]),
               zero_from(count, 12u, v[3]), zero_from(count, 16u, v[4]),
               zero_from(count, 20u, v[5]), zero_from(count, 24u, v[6]),
               zero_from(count, 28u, v[7]));
}

// The bits of 16 bytes, from `first` on, that belong to bytes below `count`.
fn bytes_below(count: u32, first: u32) -> vec4<u32> {
  let starts = first + vec4(0u, 4u, 8u, 12u);
  let kept = max(vec4(count), starts) - starts;
  return select((vec4(1u) << (8u * kept)) - 1u, vec4(0xFFFFFFFFu), kept >= vec4(4u));
}

fn first_codes(count: u32, codes: ChunkCodes) -> ChunkCodes {
  return array(codes[0] & bytes_below(count, 0u), codes[1] & bytes_below(count, 16u));
}

// Of a row of `columns`, how many there are from the start of `chunk` on.
fn columns_left(columns: u32, chunk: u32) -> u32 {
  return columns - min(columns, 32u * chunk);
}

// Sixteen 4-bit codes, from a stream of bits that starts at the lowest.
fn spread_fours(words: vec2<u32>) -> vec4<u32> {
  let halves = (words.xxyy >> vec4(0u, 16u, 0u, 16u)) & vec4(0xFFFFu);
  let pairs = (halves | (halves << vec4(8u))) & vec4(0x00FF00FFu);
  return (pairs | (pairs << vec4(4u))) & vec4(0x0F0F0F0Fu);
}

// The same for 6-bit codes.
fn spread_sixes(w: vec3<u32>) -> vec4<u32> {
  let fours = vec4(w.x, (w.x >> 24u) | (w.y << 8u), (w.y >> 16u) | (w.z << 16u), w.z >> 8u);
  let pairs = (fours & vec4(0xFFFu)) | ((fours << vec4(4u)) & vec4(0x0FFF0000u));
  return (pairs & vec4(0x003F003Fu)) | ((pairs << vec4(2u)) & vec4(0x3F003F00u));
}

// The same for single bits. The product lays four copies of a nibble 7 bits apart.
fn spread_ones(bits: u32) -> vec4<u32> {
  return (((vec4(bits) >> vec4(0u, 4u, 8u, 12u)) & vec4(15u)) * 0x00204081u) & vec4(EACH_BYTE);
}
