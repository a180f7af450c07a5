// What follows an operand's last page. An empty or absent operand has only this.

fn OPERAND_fetchTHIS(at: u32) -> u32 { return 0u; }
fn OPERAND_fetch_quadTHIS(at: u32) -> vec4<u32> { return vec4(0u); }
fn OPERAND_putTHIS(at: u32, word: u32) {}
fn OPERAND_mergeTHIS(at: u32, mask: u32, bits: u32) {}
