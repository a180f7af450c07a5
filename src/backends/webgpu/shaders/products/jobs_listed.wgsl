// Jobs that the host has listed, five words to each.

fn job_at(i: u32) -> Job {
  let at = 5u * i;
  return Job(list_word(at), list_word(at + 1u), list_word(at + 2u), list_word(at + 3u),
             list_word(at + 4u), 0u, 0u);
}
